/* Messages that follow each other merge, so the profile is encoded one small part at a time. */
#include "base/compare_text.h"
#include "export/export.h"
#include "pprof.pb-c.h"
#include "query/heap_summary.h"
#include "report/data/attribution_data.h"
#include "report/text.h"

#include <libdeflate.h>
#include <sys/param.h>

enum { SMALLEST_PAGE = 4096, LABEL_LIMIT = 12, GZIP_LEVEL = 3 };

struct mapping_entry {
	struct {
		const struct binary *binary;
		const struct segment *segment;
	} key;
};

struct function_entry {
	struct {
		int64_t name, linkage_name, file, first_line;
	} key;
};

struct labels {
	Pprof__Label items[LABEL_LIMIT], *pointers[LABEL_LIMIT];
	size_t count;
};

struct encoder {
	const struct selected *selected;
	const struct profile *profile;
	VEC(uint8_t) bytes;
	struct interner strings;
	struct table mappings, functions;
	uint32_t *location_ids; /* For each innermost frame, in the order of first use; or 0. */
	uint32_t location_count;
	uint32_t *first_value; /* For each event. */
	size_t value_count;
};

static void append(struct encoder *encoder, Pprof__Profile part)
{
	part.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor);
	VEC_RESERVE(&encoder->bytes, pprof__profile__get_packed_size(&part));
	encoder->bytes.count += pprof__profile__pack(&part, encoder->bytes.items + encoder->bytes.count);
}

static int64_t string_index(struct encoder *encoder, const char *text)
{
	size_t known = interner_count(&encoder->strings);
	text = text ? text : "";
	uint32_t index = intern_bytes(&encoder->strings, text, strlen(text));
	if (index == known) {
		AUTO_FREE char *valid = text_escaped(text);
		append(encoder, (Pprof__Profile){.n_strings = 1, .strings = &valid});
	}
	return index;
}

static const struct segment *segment_at(const struct profile *profile, const struct code_location *location)
{
	VEC_EACH (segment, &profile->segments)
		if (segment->binary == location->binary &&
		    location->address.value - segment->start.value < segment->size)
			return segment;
	return NULL;
}

/* Addresses are link-time ones, so that every process and every recording shares a binary's mapping. */
static uint64_t mapping_id(struct encoder *encoder, const struct code_location *location)
{
	const struct binary *binary = profile_binary(encoder->profile, location->binary);
	if (!binary)
		return 0;
	bool is_linked = location->is_linked;
	const struct segment *segment = is_linked ? segment_at(encoder->profile, location) : NULL;
	bool added;
	uint64_t id =
		1 + table_index(&encoder->mappings,
	                        table_add(&encoder->mappings, &(struct mapping_entry){{binary, segment}}, &added));
	if (!added)
		return id;
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;
	mapping.id = id;
	/* pprof expects whole pages, as the kernel maps them. lld starts a segment anywhere in one. */
	uint64_t lead = segment ? MIN(segment->start.value % SMALLEST_PAGE, segment->offset.value) : 0;
	mapping.start = segment ? segment->start.value - lead : 0;
	mapping.end = segment ? segment->start.value + segment->size : UINT64_MAX;
	mapping.file_offset = segment ? segment->offset.value - lead : 0;
	mapping.path = string_index(encoder, binary->path);
	mapping.build_id = string_index(encoder, binary->build_id);
	mapping.has_functions = is_linked;
	mapping.has_files = mapping.has_lines = is_linked && binary->has_lines;
	mapping.has_inlined_frames = mapping.has_lines && encoder->selected->selection.wants.stack_options.inlines;
	append(encoder, (Pprof__Profile){.n_mappings = 1, .mappings = &(Pprof__Mapping *){&mapping}});
	return id;
}

/* pprof takes the first mapping for the program's. */
static void add_program_mapping(struct encoder *encoder)
{
	VEC_EACH (site, &encoder->profile->sites) {
		const struct code_location *location = &encoder->profile->locations.items[site->sampled];
		const struct binary *binary = profile_binary(encoder->profile, location->binary);
		if (binary && location->is_linked && binary->is_file && !strstr(binary->name, ".so")) {
			mapping_id(encoder, location);
			return;
		}
	}
}

static uint64_t function_id(struct encoder *encoder, const struct stack_function *function, const char *file,
                            uint32_t first_line)
{
	struct function_entry entry;
	entry.key.name = string_index(encoder, function->name);
	/* pprof takes a name that is its linkage name too for C++, and cuts `<T as Eq>::eq` down to `::eq`. */
	entry.key.linkage_name = string_index(encoder, function->function ? function->function->name : NULL);
	entry.key.first_line = first_line;
	entry.key.file = string_index(encoder, file);
	bool added;
	uint64_t id = 1 + table_index(&encoder->functions, table_add(&encoder->functions, &entry, &added));
	if (!added)
		return id;
	Pprof__Function message = PPROF__FUNCTION__INIT;
	message.id = id;
	message.name = entry.key.name;
	message.linkage_name = entry.key.linkage_name;
	message.file = entry.key.file;
	message.first_line = first_line; /* `go build -pgo` counts a call's line from there. */
	append(encoder, (Pprof__Profile){.n_functions = 1, .functions = &(Pprof__Function *){&message}});
	return id;
}

/* The frames of one address follow each other, the real function's last. */
static void add_location(struct encoder *encoder, uint32_t first_frame)
{
	const struct stacks *stacks = &encoder->selected->stacks;
	const struct stack_frame *frame = &stacks->frames.items[first_frame];
	Pprof__Line lines[INLINED_FRAMES_LIMIT], *pointers[INLINED_FRAMES_LIMIT];
	Pprof__Location location = PPROF__LOCATION__INIT;
	location.id = encoder->location_ids[first_frame] = ++encoder->location_count;
	location.mapping = mapping_id(encoder, frame->location);
	location.address = frame->location->address.value;
	location.lines = pointers;
	for (bool is_inlined = true; is_inlined; frame++) {
		is_inlined = stacks->functions.items[frame->function].is_inlined;
		if (!is_inlined && frame->location->function == NO_ID && !location.n_lines)
			break;
		Pprof__Line *line = pointers[location.n_lines] = &lines[location.n_lines];
		location.n_lines++;
		pprof__line__init(line);
		line->function = function_id(encoder, &stacks->functions.items[frame->function], frame->line.file,
		                             frame->first_line);
		line->number = frame->line.line;
	}
	append(encoder, (Pprof__Profile){.n_locations = 1, .locations = &(Pprof__Location *){&location}});
}

static Pprof__Label *add_label(struct encoder *encoder, struct labels *labels, const char *key)
{
	Pprof__Label *label = labels->pointers[labels->count] = &labels->items[labels->count];
	labels->count++;
	pprof__label__init(label);
	label->key = string_index(encoder, key);
	return label;
}

static void add_text_label(struct encoder *encoder, struct labels *labels, const char *key, const char *text)
{
	if (text && *text) {
		Pprof__Label *label = add_label(encoder, labels, key);
		label->text = string_index(encoder, text);
	}
}

/* Without a unit, readers would drop a label whose number is 0. */
static void add_number_label(struct encoder *encoder, struct labels *labels, const char *key, int64_t number,
                             const char *unit)
{
	Pprof__Label *label = add_label(encoder, labels, key);
	label->number = number;
	label->unit = string_index(encoder, unit);
}

static void label_tally(struct encoder *encoder, const struct tally *tally, struct labels *labels)
{
	const struct profile_thread *thread = &encoder->profile->threads.items[tally->thread];
	const struct attribution *attribution = tally_attribution(encoder->profile, tally);
	add_text_label(encoder, labels, "comm", thread->comm);
	if (thread->pid != NO_TASK) {
		add_number_label(encoder, labels, "pid", thread->pid, "id");
		add_number_label(encoder, labels, "tid", thread->tid, "id");
	}
	if (!encoder->selected->selection.wants.types)
		return;
	AUTO_ARENA struct arena arena = {0};
	if (tally->allocation != NO_ID)
		add_text_label(encoder, labels, "alloc",
		               allocation_label(&encoder->profile->allocations.items[tally->allocation], &arena));
	add_text_label(encoder, labels, "type", attribution->name);
	add_text_label(encoder, labels, "field", attribution->field);
	add_text_label(encoder, labels, "access", access_name(attribution));
	if (attribution->kind == ATTRIBUTION_FIELD)
		add_number_label(encoder, labels, "offset", (int64_t)attribution->offset, "bytes");
}

static void add_sample(struct encoder *encoder, const struct tally *tally)
{
	const struct stacks *stacks = &encoder->selected->stacks;
	const struct stack *stack = &stacks->list.items[tally->stack];
	AUTO_FREE uint64_t *locations = memory_resize(NULL, stack->depth, sizeof(*locations));
	AUTO_FREE int64_t *values = memory_zeroed(encoder->value_count, sizeof(*values));
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	for (uint32_t level = 0; level < stack->depth; level++) {
		uint32_t frame = stack->frames[level];
		if (level && stack_function_at(stacks, stack, level - 1)->is_inlined)
			continue;
		if (!encoder->location_ids[frame])
			add_location(encoder, frame);
		locations[sample.n_locations++] = encoder->location_ids[frame];
	}
	values[encoder->first_value[tally->event]] = (int64_t)tally->counts.samples;
	values[encoder->first_value[tally->event] + 1] = (int64_t)tally->counts.period;
	struct labels labels = {0};
	label_tally(encoder, tally, &labels);
	sample.locations = locations;
	sample.values = values;
	sample.n_values = encoder->value_count;
	sample.labels = labels.pointers;
	sample.n_labels = labels.count;
	append(encoder, (Pprof__Profile){.n_samples = 1, .samples = &(Pprof__Sample *){&sample}});
}

struct sample_entry {
	struct sample_key {
		uint32_t answer, thread, allocation, stack;
	} key;
	struct tally tally;
};

static int compare_answers(const struct attribution *a, const struct attribution *b)
{
	return a == b ? 0 : compare_texts(a->name, b->name) ?: COMPARE(a->offset, b->offset) ?: compare_texts(a->field, b->field) ?: compare_texts(access_name(a), access_name(b));
}

/* By content: stacks and answers are numbered otherwise in a saved profile, which holds more. */
static int compare_samples(const void *left, const void *right, void *context)
{
	const struct sample_key *a = left, *b = right;
	const struct selected *selected = context;
	const struct stack *x = &selected->stacks.list.items[a->stack], *y = &selected->stacks.list.items[b->stack];
	int order = 0;
	for (uint32_t level = 0; !order && level < x->depth && level < y->depth; level++)
		order = COMPARE(x->frames[level], y->frames[level]);
	return order ?: COMPARE(x->depth, y->depth) ?: COMPARE(x->end, y->end) ?: COMPARE(a->thread, b->thread) ?: COMPARE(a->allocation, b->allocation) ?: compare_answers(profile_answer(selected->profile, a->answer), profile_answer(selected->profile, b->answer));
}

/* Tallies that differ only in what no label shows are one sample. */
static void add_samples(struct encoder *encoder, const struct slice *slice)
{
	AUTO_TABLE struct table samples = TABLE_OF(struct sample_entry, key);
	bool has_types = encoder->selected->selection.wants.types;
	VEC_EACH (tally, &slice->tallies) {
		struct sample_key key = {has_types ? encoder->profile->sites.items[tally->site].answer : NO_ID,
		                         tally->thread, has_types ? tally->allocation : 0, tally->stack};
		bool is_new;
		struct sample_entry *entry = table_add(&samples, &key, &is_new);
		if (is_new)
			entry->tally = *tally;
		else
			counts_add(&entry->tally.counts, tally->counts);
	}
	if (samples.count)
		qsort_r(samples.entries, samples.count, samples.entry_size, compare_samples, (void *)encoder->selected);
	for (size_t i = 0; i < samples.count; i++)
		add_sample(encoder, &((const struct sample_entry *)table_at(&samples, i))->tally);
}

static Pprof__Measure add_measure(struct encoder *encoder, const char *name, const char *unit)
{
	Pprof__Measure measure = PPROF__MEASURE__INIT;
	measure.name = string_index(encoder, name);
	measure.unit = string_index(encoder, unit);
	append(encoder, (Pprof__Profile){.n_measures = 1, .measures = &(Pprof__Measure *){&measure}});
	encoder->value_count++;
	return measure;
}

/* A lone timer gets the names of Go's CPU profiles, which fleet profilers know. The first event is the default. */
static void add_event(struct encoder *encoder, const struct slice *slice, bool is_alone)
{
	const struct profile_event *event = slice->event;
	bool is_first = !encoder->value_count, is_time = event->period_is_nanoseconds;
	AUTO_FREE char *samples = is_alone ? string_copy("samples") : string_format("%s_samples", event->name);
	add_measure(encoder, samples, "count");
	Pprof__Measure period =
		add_measure(encoder, is_alone && is_time ? "cpu" : event->name, is_time ? "nanoseconds" : "count");
	if (is_first)
		append(encoder, (Pprof__Profile){.default_measure = period.name,
		                                 .period_measure = &period,
		                                 .period = slice->total.samples ? (int64_t)(slice->total.period /
		                                                                            slice->total.samples)
		                                                                : 0});
}

static void add_header(struct encoder *encoder, const bool *chosen)
{
	const struct profile *profile = encoder->profile;
	size_t chosen_count = 0;
	for (size_t i = 0; i < profile->events.count; i++)
		chosen_count += chosen[i];
	string_index(encoder, "");
	for (size_t i = 0; i < profile->events.count; i++) {
		encoder->first_value[i] = (uint32_t)encoder->value_count;
		if (chosen[i])
			add_event(encoder, &encoder->selected->events.items[i], chosen_count == 1);
	}
	uint64_t duration = 0;
	VEC_EACH (input, &profile->inputs)
		duration += input->last_time - input->first_time;
	append(encoder, (Pprof__Profile){.duration_nanoseconds = (int64_t)duration});
}

/* A frame of an allocation's stack is known by its text alone. */
static uint64_t named_location(struct encoder *encoder, struct table *known, const char *name, struct source_line at)
{
	struct stack_function function = {.name = name};
	struct function_entry entry = {{string_index(encoder, name), at.line, string_index(encoder, at.file)}};
	bool added;
	Pprof__Location location = PPROF__LOCATION__INIT;
	location.id = encoder->location_count + 1 + table_index(known, table_add(known, &entry, &added));
	if (!added)
		return location.id;
	Pprof__Line line = PPROF__LINE__INIT;
	line.function = function_id(encoder, &function, at.file, 0);
	line.number = at.line;
	location.n_lines = 1;
	location.lines = &(Pprof__Line *){&line};
	append(encoder, (Pprof__Profile){.n_locations = 1, .locations = &(Pprof__Location *){&location}});
	return location.id;
}

/* Go's names, which pprof has options for. What is in use is the peak's. */
static const char *const heap_measures[][2] = {
	{"alloc_objects", "count"}, {"alloc_space", "bytes"}, {"inuse_objects", "count"}, {"inuse_space", "bytes"}};

static void add_allocations(struct encoder *encoder)
{
	AUTO_TABLE struct table known = TABLE_OF(struct function_entry, key);
	AUTO_FREE int64_t *values = memory_zeroed(encoder->value_count, sizeof(*values));
	VEC_EACH (row, &encoder->profile->allocations) {
		if (!row->allocations || !row->function)
			continue;
		AUTO_ARENA struct arena arena = {0};
		AUTO_VEC VEC(uint64_t) locations = {0};
		VEC_PUSH(&locations, named_location(encoder, &known, row->function, row->line));
		for (char *rest = row->callers ? arena_string(&arena, row->callers) : NULL, *caller;
		     (caller = strsep(&rest, "\n"));)
			VEC_PUSH(&locations, named_location(encoder, &known, caller, (struct source_line){0}));
		const uint64_t counts[COUNT_OF(heap_measures)] = {row->allocations, row->bytes, row->peak_objects,
		                                                  row->peak_bytes};
		memcpy(values + encoder->value_count - COUNT_OF(counts), counts, sizeof(counts));
		struct labels labels = {0};
		add_text_label(encoder, &labels, "alloc", allocation_label(row, &arena));
		add_text_label(encoder, &labels, "type", row->type_name);
		Pprof__Sample sample = PPROF__SAMPLE__INIT;
		sample.locations = locations.items;
		sample.n_locations = locations.count;
		sample.values = values;
		sample.n_values = encoder->value_count;
		sample.labels = labels.pointers;
		sample.n_labels = labels.count;
		append(encoder, (Pprof__Profile){.n_samples = 1, .samples = &(Pprof__Sample *){&sample}});
	}
	encoder->location_count += (uint32_t)known.count;
}

static void write_gzip(FILE *out, const uint8_t *bytes, size_t size)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(GZIP_LEVEL);
	if (!compressor)
		memory_exhausted();
	size_t bound = libdeflate_gzip_compress_bound(compressor, size);
	AUTO_FREE uint8_t *packed = memory_resize(NULL, bound, 1);
	fwrite(packed, 1, libdeflate_gzip_compress(compressor, bytes, size, packed, bound), out);
	libdeflate_free_compressor(compressor);
}

void export_pprof(FILE *out, const struct selected *selected, const struct export_options *options)
{
	const struct profile *profile = selected->profile;
	AUTO_FREE uint32_t *location_ids = memory_zeroed(selected->stacks.frames.count, sizeof(*location_ids));
	AUTO_FREE uint32_t *first_value = memory_zeroed(profile->events.count, sizeof(*first_value));
	struct encoder encoder = {selected,
	                          profile,
	                          .mappings = TABLE_OF(struct mapping_entry, key),
	                          .functions = TABLE_OF(struct function_entry, key),
	                          .location_ids = location_ids,
	                          .first_value = first_value};
	add_header(&encoder, options->events);
	bool has_heap = profile_has_heap(profile) && selected->selection.wants.types;
	for (size_t index = 0; has_heap && index < COUNT_OF(heap_measures); index++)
		add_measure(&encoder, heap_measures[index][0], heap_measures[index][1]);
	add_program_mapping(&encoder);
	if (has_heap)
		add_allocations(&encoder);
	VEC_EACH (slice, &selected->events)
		if (options->events[slice - selected->events.items])
			add_samples(&encoder, slice);
	write_gzip(out, encoder.bytes.items, encoder.bytes.count);
	VEC_FREE(&encoder.bytes);
	interner_free(&encoder.strings);
	table_free(&encoder.mappings);
	table_free(&encoder.functions);
}
