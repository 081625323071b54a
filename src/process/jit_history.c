#include "process/jit_history.h"

#include "base/hash.h"
#include "process/range_index.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <time.h>

/* A function's link address is its runtime address, with the number of functions that lay there before in the bits
 * that user addresses leave free. So calls between functions read as they do in memory. */
enum { GENERATION_SHIFT = 48, GENERATION_LIMIT = (1 << 15) - 1 };
/* Only a made-up dump has one function over so many others, and then thousands of times. */
enum { COVERED_PIECE_LIMIT = 1024 };

static struct jit_process *process_of(struct jit_history *history, uint32_t pid)
{
	return table_add(&history->processes, &pid, NULL);
}

static uint64_t generation_of(const struct jit_code *code)
{
	return (code->address.value - code->start.value) >> GENERATION_SHIFT;
}

/* Gives each function a link address that no other has. Returns whether any lies over an earlier one. */
static bool choose_link_addresses(struct jit_dump *dump)
{
	AUTO_VEC VEC(struct laid_range) ranges = {0};
	VEC_EACH (code, &dump->codes)
		VEC_PUSH(&ranges, (struct laid_range){code->start.value, code->start.value + code->bytes.size,
		                                      (uint32_t)ranges.count + 1});
	struct range_index index = range_index_build(ranges.items, ranges.count);
	bool is_reused = false;
	VEC_EACH (range, &ranges) {
		uint64_t generation = 0, at = range->start;
		for (unsigned piece = 0; at < range->end && piece < COVERED_PIECE_LIMIT; piece++) {
			uint64_t first = 0, last = range->end - 1;
			uint32_t under = range_index_find(&index, at, range->turn - 1, &first, &last);
			if (under)
				generation = MAX(generation, generation_of(&dump->codes.items[under - 1]) + 1);
			at = last + 1;
		}
		dump->codes.items[range->turn - 1].address.value =
			range->start + (MIN(generation, GENERATION_LIMIT) << GENERATION_SHIFT);
		is_reused |= generation > 0;
	}
	range_index_free(&index);
	return is_reused;
}

static void reverse_codes(struct jit_dump *dump)
{
	for (size_t low = 0, high = dump->codes.count; low + 1 < high; low++, high--) {
		struct jit_code code = dump->codes.items[low];
		dump->codes.items[low] = dump->codes.items[high - 1];
		dump->codes.items[high - 1] = code;
	}
}

static bool uses_monotonic_clock(const struct recording *recording)
{
	VEC_EACH (event, &recording->events)
		if (!event->attr.use_clockid || event->attr.clockid != CLOCK_MONOTONIC)
			return false;
	return true;
}

/* The first function at an address needs no change: it has the address from the start, which also suits a JVM, whose
 * agent hears of code only after it has begun to run. */
static void add_reuses(struct jit_history *history, const struct jit_process *process, const struct change *marker)
{
	VEC_EACH (code, &process->dump.codes) {
		int64_t since_marker = (int64_t)(code->time - process->clock_offset - marker->moment.time);
		struct change change = *marker;
		change.moment.time += since_marker > 0 ? (uint64_t)since_marker : 0;
		change.type = CHANGE_OF_REUSED_CODE;
		change.name = "//anon";
		change.start = code->start;
		change.size = code->bytes.size;
		change.offset = code->address.value;
		change.protection = PROT_READ | PROT_EXEC;
		/* Among changes of one moment, the dump's order holds. */
		change.inode = history->reuses.count;
		if (generation_of(code))
			VEC_PUSH(&history->reuses, change);
	}
}

static void read_dump(struct jit_history *history, const struct recording *recording, const struct change *marker,
                      struct image_set *images)
{
	struct jit_process *process = process_of(history, marker->pid);
	struct notices *notices = image_set_notices(images);
	struct span contents = process->kept_dump;
	if (process->is_dump_read)
		return;
	process->is_dump_read = true;
	if (!contents.size) {
		struct recorded_mapping file = {marker->name, .inode = marker->inode, .pid = marker->pid};
		process->dump_from_file = image_set_read_jit_dump(images, &file, &contents.size);
		contents.bytes = (const uint8_t *)process->dump_from_file;
	}
	/* A writer that buffers may have written nothing yet. */
	struct error *error = contents.size ? jit_dump_read(contents, &process->dump) : NULL;
	if (!error && process->dump.is_damaged)
		error = error_new("is damaged, so some JIT code has no name");
	notices_add_error(notices, NOTICE_WARNING, error_prefix(error, "%s", marker->name));
	bool is_timed = !process->dump.counts_cycles && (process->clock_offset || uses_monotonic_clock(recording));
	if (!is_timed)
		reverse_codes(&process->dump);
	bool is_reused = choose_link_addresses(&process->dump);
	if (is_timed)
		add_reuses(history, process, marker);
	else if (is_reused)
		notices_add(notices, NOTICE_WARNING,
		            "%s: functions followed one another at the same addresses, and the last gets all their "
		            "samples; record with -k mono, or with hotfield",
		            marker->name);
	process->names.identity =
		hash_mix(process->names.identity, contents.size ? hash_bytes(contents.bytes, contents.size) : 0);
}

static int by_moment(const void *left, const void *right)
{
	const struct change *a = left, *b = right;
	return moment_before(b->moment, a->moment) - moment_before(a->moment, b->moment) ?: COMPARE(a->inode, b->inode);
}

struct jit_history jit_history_read(const struct recording *recording, struct attachments attachments,
                                    struct image_set *images)
{
	struct jit_history history = {TABLE_OF(struct jit_process, pid)};
	VEC_EACH (attachment, &attachments) {
		if (attachment->kind == ATTACHMENT_PERF_MAP) {
			struct jit_names *names = &process_of(&history, attachment->pid)->names;
			names->map = attachment->contents;
			names->identity = hash_bytes(names->map.bytes, names->map.size);
		} else if (attachment->kind == ATTACHMENT_JIT_DUMP) {
			struct jit_process *process = process_of(&history, attachment->pid);
			process->kept_dump = attachment->contents;
			process->clock_offset = uses_monotonic_clock(recording) ? 0 : attachment->time;
		}
	}
	VEC_EACH (change, &recording->changes)
		if (change->kind == CHANGE_MAP && is_jit_dump_path(change->name))
			read_dump(&history, recording, change, images);
	for (size_t i = 0; i < history.processes.count; i++) {
		struct jit_process *process = table_at(&history.processes, i);
		process->names.dump = &process->dump;
	}
	VEC_SORT(&history.reuses, by_moment);
	return history;
}

void jit_history_free(struct jit_history *history)
{
	for (size_t i = 0; i < history->processes.count; i++) {
		struct jit_process *process = table_at(&history->processes, i);
		VEC_FREE(&process->dump.codes);
		free(process->dump_from_file);
	}
	table_free(&history->processes);
	VEC_FREE(&history->reuses);
}

const struct jit_names *jit_history_names(const struct jit_history *history, uint32_t pid)
{
	const struct jit_process *process = table_find(&history->processes, &pid);
	return process ? &process->names : NULL;
}
