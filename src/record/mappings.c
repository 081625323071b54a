#include "record/mappings.h"

#include "base/clock.h"
#include "base/mapping_name.h"
#include "record/binaries.h"
#include "record/jit_files.h"
#include "record/moved_text.h"

#include <sys/mman.h>

struct text_range {
	uint64_t start, end;
};

struct process_text {
	uint32_t pid;
	VEC(struct text_range) ranges; /* Where it has ever mapped a file's code. */
};

struct mappings {
	struct jit_output output;
	bool has_clock_offset;
	struct binaries *binaries;
	struct jit_files jits;
	struct table texts;
	byte_buffer scratch;
};

struct mappings *mappings_new(const char *cache_folder, struct notices *notices, struct writer *writer,
                              struct record_source tracker)
{
	struct mappings *mappings = memory_zeroed(1, sizeof(*mappings));
	*mappings = (struct mappings){{writer, tracker, notices},
	                              .binaries = binaries_new(cache_folder, notices),
	                              .texts = TABLE_OF(struct process_text, pid)};
	jit_files_init(&mappings->jits);
	return mappings;
}

void mappings_free(struct mappings *mappings)
{
	if (!mappings)
		return;
	for (size_t i = 0; i < mappings->texts.count; i++)
		VEC_FREE(&((struct process_text *)table_at(&mappings->texts, i))->ranges);
	table_free(&mappings->texts);
	binaries_free(mappings->binaries);
	jit_files_free(&mappings->jits);
	VEC_FREE(&mappings->scratch);
	free(mappings);
}

static void write_mapping(void *context, const struct change *mapping)
{
	struct mappings *mappings = context;
	struct change completed = *mapping;
	jit_files_note_mapping(&mappings->jits, mapping);
	binaries_complete_mapping(mappings->binaries, &completed);
	writer_add(mappings->output.writer, encode_change(&mappings->scratch, mappings->output.source, &completed));
}

static bool covers_text(const struct process_text *process, const struct change *mapping)
{
	VEC_EACH (range, &process->ranges)
		if (range->start < mapping->start.value + mapping->size && mapping->start.value < range->end)
			return true;
	return false;
}

/* The kernel reports no unmapping, so only the live process tells a copy of a library's text from new code in the
 * place of one that was unloaded. Returns whether it has written the mapping. */
static bool write_over_text(struct mappings *mappings, const struct change *mapping)
{
	AUTO_VEC range_vec ranges = {0};
	AUTO_FREE char *listing = NULL;
	read_mapped_ranges((pid_t)mapping->pid, &listing, &ranges);
	const struct mapped_range *now = VEC_FLOOR(&ranges, start, mapping->start.value);
	if (!now || now->end <= mapping->start.value || (now->name[0] && !may_hold_moved_text(now->name)))
		return false;
	if (describe_moved_text(&ranges, (size_t)(now - ranges.items), mapping,
	                        (struct change_sink){write_mapping, mappings}))
		return true;
	struct change gap = *mapping;
	gap.name = "[unmapped]";
	gap.misc |= PERF_RECORD_MISC_MMAP_DATA;
	gap.protection = PROT_NONE;
	gap.build_id = NULL;
	write_mapping(mappings, &gap);
	return false;
}

static void add(struct mappings *mappings, const struct change *mapping, bool is_from_kernel)
{
	if (mapping->protection & PROT_EXEC) {
		struct process_text *process = table_add(&mappings->texts, &mapping->pid, NULL);
		if (is_from_kernel && may_hold_moved_text(mapping->name) && covers_text(process, mapping) &&
		    write_over_text(mappings, mapping))
			return;
		if (!is_plain_memory(mapping->name) && mapping->name[0] == '/')
			VEC_PUSH(&process->ranges,
			         (struct text_range){mapping->start.value, mapping->start.value + mapping->size});
	}
	write_mapping(mappings, mapping);
}

void mappings_add(struct mappings *mappings, const struct change *mapping)
{
	add(mappings, mapping, mapping->time != 0);
}

void mappings_restate(struct mappings *mappings, const struct change *mapping)
{
	add(mappings, mapping, true);
}

void mappings_note_sampled(struct mappings *mappings, uint32_t pid)
{
	binaries_note_sampled(mappings->binaries, pid);
	jit_files_note_sampled(&mappings->jits, pid);
}

/* A program cannot read the recording's clock. But no record is from the future, so the least distance to one is the
 * nearest to the distance between the clocks. */
void mappings_end_round(struct mappings *mappings, uint64_t latest_time)
{
	uint64_t offset = clock_now(CLOCK_MONOTONIC) - latest_time;
	if (latest_time && (!mappings->has_clock_offset || (int64_t)(offset - mappings->output.clock_offset) < 0)) {
		mappings->output.clock_offset = offset;
		mappings->has_clock_offset = true;
	}
	jit_files_collect(&mappings->jits, &mappings->output, false);
}

void mappings_finish(struct mappings *mappings)
{
	const struct jit_output *output = &mappings->output;
	uint64_t to_wall_clock = output->clock_offset + clock_now(CLOCK_REALTIME) - clock_now(CLOCK_MONOTONIC);
	uint64_t wall_time = clock_now(CLOCK_REALTIME);
	if (mappings->has_clock_offset)
		attachment_write(output->writer, output->source,
		                 &(struct attachment){ATTACHMENT_WALL_CLOCK, .time = wall_time - to_wall_clock,
		                                      .contents = {(const uint8_t *)&wall_time, sizeof(wall_time)}});
	jit_files_collect(&mappings->jits, output, true);
	binaries_finish(mappings->binaries, output->writer, output->source,
	                mappings->has_clock_offset ? to_wall_clock : 0);
}
