#include "export/script.h"

#include "base/clock.h"
#include "export/script_frames.h"
#include "query/type_names.h"
#include "report/text.h"

#include <inttypes.h>
#include <sys/mman.h>

enum { COMM_WIDTH = 16 };

const char *const script_field_names[] = {"comm", "pid",    "tid", "cpu",     "time", "event",   "period", "ip",
                                          "sym",  "symoff", "dso", "srcline", "addr", "brstack", "type",   NULL};

struct script {
	FILE *out;
	const struct ingest *ingest;
	const struct script_options *options;
	const struct ingest_input *input;
	size_t next_change, event_name_width;
	struct frame_writer frames;
	struct table programs; /* The images that are mapped as code somewhere. Other mapped files are never opened. */
	const char **type_labels; /* For each site, once it is needed. */
	struct arena arena;
	struct stack_ends ends;
};

/* What starts the line of a sample or of another record. */
struct line_start {
	struct thread thread;
	uint32_t cpu;
	uint64_t time;
	uint32_t fields;
	bool has_stack;
};

uint32_t script_fields_of(uint64_t sampled)
{
	uint32_t missing = (uint32_t) !(sampled & PERF_SAMPLE_CPU) << FIELD_CPU |
	                   (uint32_t) !(sampled & PERF_SAMPLE_TIME) << FIELD_TIME |
	                   (uint32_t) !(sampled & PERF_SAMPLE_BRANCH_STACK) << FIELD_BRSTACK |
	                   (uint32_t) !(sampled & (PERF_SAMPLE_ADDR | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_REGS_INTR))
	                           << FIELD_ADDR;
	return ~missing;
}

/* As in perf, only a page fault's address is followed by its symbol and binary. */
static bool names_data_address(const struct event *event, uint32_t fields)
{
	uint64_t config = event->attr.config;
	return script_shows(fields, FIELD_ADDR) && event->attr.type == PERF_TYPE_SOFTWARE &&
	       (config == PERF_COUNT_SW_PAGE_FAULTS || config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
	        config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

/* Without `ip`, a name that no other field takes is the frame's. */
static bool shows_frames(const struct event *event, uint32_t fields)
{
	if (script_shows(fields, FIELD_IP) || script_shows(fields, FIELD_SRCLINE))
		return true;
	return !names_data_address(event, fields) &&
	       (script_shows(fields, FIELD_SYM) ||
	        (script_shows(fields, FIELD_DSO) && !script_shows(fields, FIELD_BRSTACK)));
}

static struct line_start line_start_for(const struct script *script, const struct event *event)
{
	uint32_t fields = script->options->fields & script_fields_of(event->attr.sample_type);
	return (struct line_start){.fields = fields,
	                           .has_stack = !script->options->hide_call_graph && event_has_stacks(event) &&
	                                        shows_frames(event, fields)};
}

static void write_comm(FILE *out, const struct line_start *start)
{
	char number[sizeof(":-2147483648")];
	const char *comm = start->thread.comm ? start->thread.comm : start->thread.tid ? number : "swapper";
	if (comm == number)
		snprintf(number, sizeof(number), ":%d", (int32_t)start->thread.tid);
	if (!start->has_stack && text_width(comm) < COMM_WIDTH)
		text_repeat(out, ' ', COMM_WIDTH - text_width(comm));
	text_put(out, comm);
	fputc(' ', out);
}

static void write_line_start(const struct script *script, const struct line_start *start)
{
	FILE *out = script->out;
	bool has_pid = script_shows(start->fields, FIELD_PID), has_tid = script_shows(start->fields, FIELD_TID);
	if (script_shows(start->fields, FIELD_COMM))
		write_comm(out, start);
	if (has_pid && has_tid)
		fprintf(out, "%7d/%-7d ", (int32_t)start->thread.pid, (int32_t)start->thread.tid);
	else if (has_pid || has_tid)
		fprintf(out, "%7d ", (int32_t)(has_pid ? start->thread.pid : start->thread.tid));
	if (script_shows(start->fields, FIELD_CPU))
		fprintf(out, "[%03d] ", (int32_t)start->cpu);
	if (!script_shows(start->fields, FIELD_TIME))
		return;
	uint64_t fraction = start->time % NANOSECONDS_PER_SECOND;
	fprintf(out, "%5" PRIu64 ".%0*" PRIu64 ": ", start->time / NANOSECONDS_PER_SECOND,
	        script->options->nanoseconds ? 9 : 6, script->options->nanoseconds ? fraction : fraction / 1000);
}

static void write_mapping(const struct script *script, const struct change *change)
{
	FILE *out = script->out;
	struct line_start start = line_start_for(script, script->input->recording->events.items);
	bool is_kernel = change->pid == NO_TASK;
	start.thread = is_kernel ? (struct thread){0}
	                         : machine_thread_at(script->input->machine, change->pid, change->tid, change->moment);
	start.cpu = change->cpu == NO_CPU ? 0 : change->cpu;
	start.time = change->time;
	write_line_start(script, &start);
	fprintf(out, "PERF_RECORD_%s %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64, record_type_name(change->type),
	        (int32_t)change->pid, (int32_t)change->tid, change->start.value, change->size, change->offset);
	if (change->type == PERF_RECORD_MMAP) {
		text_line(out, "]: %c %s", change->misc & PERF_RECORD_MISC_MMAP_DATA ? 'r' : 'x', change->name);
		return;
	}
	if (change->build_id)
		fprintf(out, " <%s>", build_id_text(change->build_id).hex);
	else
		fprintf(out, " %02x:%02x %" PRIu64 " %" PRIu64, change->major, change->minor, change->inode,
		        change->inode_generation);
	text_line(out, "]: %c%c%c%c %s", change->protection & PROT_READ ? 'r' : '-',
	          change->protection & PROT_WRITE ? 'w' : '-', change->protection & PROT_EXEC ? 'x' : '-',
	          change->flags & MAP_SHARED ? 's' : 'p', change->name);
}

static void write_mappings_before(struct script *script, struct moment moment)
{
	const struct recording *recording = script->input->recording;
	for (; script->options->show_mappings && script->next_change < recording->changes.count;
	     script->next_change++) {
		const struct change *change = &recording->changes.items[script->next_change];
		if (!moment_before(change->moment, moment))
			return;
		if (change->kind == CHANGE_MAP)
			write_mapping(script, change);
	}
}

static void write_branch_end(const struct script *script, const struct located_sample *located, char lead,
                             runtime_addr address)
{
	fprintf(script->out, "%c0x%" PRIx64, lead, address.value);
	if (!script_shows(script->options->fields, FIELD_DSO))
		return;
	const struct mapping *mapping = located_find(located, address);
	fputc(' ', script->out);
	script_write_binary(script->out, mapping ? mapping->image : NULL);
}

/* `flags` holds the bit-fields of struct perf_branch_entry. */
static void write_branch_flags(FILE *out, uint64_t flags)
{
	static const char *const kinds[16] = {"",    "COND",    "UNCOND", "IND",       "CALL",     "IND_CALL",
	                                      "RET", "SYSCALL", "SYSRET", "COND_CALL", "COND_RET", "ERET",
	                                      "IRQ", "SERROR",  "NO_TX",  ""};
	static const char *const speculations[4] = {"-", "SPEC_WRONG_PATH", "NON_SPEC_CORRECT_PATH",
	                                            "SPEC_CORRECT_PATH"};
	fprintf(out, "/%c/%c/%c/%u/%s/%s ", "-MPP"[flags & 3], flags & 4 ? 'X' : '-', flags & 8 ? 'A' : '-',
	        (unsigned)(flags >> 4 & 0xffff), kinds[flags >> 20 & 15], speculations[flags >> 24 & 3]);
}

static void write_branches(const struct script *script, const struct located_sample *located)
{
	for (size_t i = 0; i < located->sample->branches.count; i++) {
		struct branch branch = branch_at(located->sample->branches, i);
		write_branch_end(script, located, ' ', branch.from);
		write_branch_end(script, located, '/', branch.to);
		write_branch_flags(script->out, branch.flags);
	}
}

static void write_data_names(const struct script *script, const struct located_sample *located, runtime_addr address)
{
	uint32_t fields = script->options->fields;
	const struct mapping *mapping = located_find(located, address);
	struct image *image = mapping ? mapping->image : NULL;
	link_addr linked;
	const struct symbol *symbol = NULL;
	if (script_shows(fields, FIELD_SYM)) {
		if (table_find(&script->programs, &image) && mapping_link_address(mapping, address, &linked))
			symbol = image_data_symbol(image, linked) ?: image_function_symbol(image, linked);
		text_printf(script->out, " %s", symbol ? image_symbol_label(image, symbol) : "[unknown]");
	}
	if (symbol && script_shows(fields, FIELD_SYMOFF))
		fprintf(script->out, "+0x%" PRIx64, linked.value - symbol->range.start.value);
	if (script_shows(fields, FIELD_DSO))
		text_printf(script->out, " (%s)", mapping ? mapping->path : "[unknown]");
}

static void write_data_address(const struct script *script, const struct located_sample *located)
{
	runtime_addr address = located->sample->address;
	const struct live_site *site = script->ingest->wants.types ? ingest_site_of(script->ingest, located) : NULL;
	if (site && !site_data_address(site, located, &address))
		address = located->sample->address;
	fprintf(script->out, "%16" PRIx64, address.value);
	if (names_data_address(located->sample->event, script->options->fields))
		write_data_names(script, located, address);
}

static void write_type(struct script *script, const struct located_sample *located)
{
	const struct live_site *site = ingest_site_of(script->ingest, located);
	const char **label =
		site ? &script->type_labels[site - script->ingest->sites.items] : &(const char *){"(unknown)"};
	if (!*label)
		*label = attribution_field_label(site->attribution, &script->arena);
	text_printf(script->out, " # data-type: %s", *label);
}

static void write_stack(struct script *script, const struct located_sample *located)
{
	fputc('\n', script->out);
	enum stack_end end = frame_write_stack(&script->frames, located);
	script->ends.samples[end]++;
	if (end == STACK_CUT && located->sample->user_stack.size > script->ends.copy_size)
		script->ends.copy_size = located->sample->user_stack.size;
}

static bool is_chosen(const struct script *script, const struct located_sample *located)
{
	if (!filter_takes_sample(&script->ingest->filter, located->recording, located->sample))
		return false;
	const struct live_site *site = script->options->types.count ? ingest_site_of(script->ingest, located) : NULL;
	for (size_t i = 0; site && i < script->options->types.count; i++)
		if (attribution_has_name(site->attribution, script->options->types.items[i]))
			return true;
	return !script->options->types.count;
}

static bool write_sample(void *context, const struct located_sample *located)
{
	struct script *script = context;
	const struct sample *sample = located->sample;
	write_mappings_before(script, sample->moment);
	if (!is_chosen(script, located))
		return true;
	struct line_start start = line_start_for(script, sample->event);
	start.thread = located->thread;
	start.cpu = sample->cpu;
	start.time = sample->time;
	write_line_start(script, &start);
	if (script_shows(start.fields, FIELD_PERIOD))
		fprintf(script->out, "%10" PRIu64 " ", sample->period);
	if (script_shows(start.fields, FIELD_EVENT))
		text_printf(script->out, "%*s: ", (int)script->event_name_width, sample->event->name);
	if (script_shows(start.fields, FIELD_ADDR))
		write_data_address(script, located);
	if (!start.has_stack && shows_frames(sample->event, start.fields))
		frame_write_sampled(&script->frames, located);
	if (script_shows(start.fields, FIELD_TYPE))
		write_type(script, located);
	if (start.has_stack)
		write_stack(script, located);
	if (script_shows(start.fields, FIELD_BRSTACK))
		write_branches(script, located);
	fputc('\n', script->out);
	return !ferror(script->out);
}

static void find_programs(struct script *script)
{
	struct mapping_list mappings = machine_mappings(script->input->machine);
	VEC_EACH (mapping, &mappings)
		if (mapping->is_executable)
			table_add(&script->programs, &mapping->image, NULL);
}

struct stack_ends script_write(FILE *out, struct ingest *ingest, const struct script_options *options)
{
	AUTO_FREE const char **type_labels = memory_zeroed(ingest->sites.count, sizeof(*type_labels));
	struct script script = {out,
	                        ingest,
	                        options,
	                        .frames = frame_writer_new(out, options),
	                        .programs = {sizeof(void *), sizeof(void *)},
	                        .type_labels = type_labels};
	VEC_EACH (event, &ingest->events)
		if (strlen(event->row.name) > script.event_name_width)
			script.event_name_width = strlen(event->row.name);
	VEC_EACH (input, &ingest->inputs) {
		if (!ingest_input_enter(ingest, input))
			continue;
		script.input = input;
		script.next_change = 0;
		find_programs(&script);
		machine_walk_in_order(input->machine, write_sample, &script);
		write_mappings_before(&script, (struct moment){UINT64_MAX, UINT64_MAX});
		ingest_input_leave(input);
	}
	frame_writer_free(&script.frames);
	table_free(&script.programs);
	arena_free(&script.arena);
	return script.ends;
}
