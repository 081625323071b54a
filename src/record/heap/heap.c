#include "record/heap/heap.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/sort.h"
#include "perfdata/heap_records.h"
#include "record/events/perf_event.h"
#include "record/heap/join.h"
#include "record/heap/lasting_stacks.h"
#include "record/heap/launch.h"
#include "record/heap/segment.h"
#include "record/system_file.h"

#include <inttypes.h>
#include <sys/mman.h>

enum {
	/* Short, so that the events are still in the cache when they are read. */
	ROUND_MILLISECONDS = 4,
	/* A sample gets its time before the kernel has written it; this is ample for that. */
	SAMPLE_DELAY_NANOSECONDS = 1000000,
	ROUNDS_BETWEEN_SWEEPS = 256,
	/* Less than this is lost in a run's noise. */
	MENTIONED_WAIT_MICROSECONDS = 100000,
	NAMED_PROGRAM_LIMIT = 5,
};

/* What has to be played in its turn among the calls. */
struct held {
	uint64_t time;
	enum { HELD_SAMPLE, HELD_MAPPING, HELD_FORK, HELD_EXEC, HELD_EXIT } kind;
	uint32_t pid;
	union {
		struct {
			struct perf_event_header *record;
			size_t event;
		} sample;
		struct code_range code;
		uint32_t parent_pid, tid;
		char name[16];
	};
};

struct heap_recorder {
	struct notices *notices;
	struct segment segment;
	struct replay replay;
	struct heap_output output;
	struct writer *writer; /* NULL between files. */
	struct mappings *mappings;
	struct lasting_stacks *lasting; /* NULL for a single file. */
	uint64_t dropped_before;
	char *variables[3];
	pid_t command;
	bool is_command_explained;
	VEC(struct held) held;
	uint64_t played_until, drained_after; /* In the kernel's time. */
	uint64_t first_drop, last_drop;       /* In ticks; the first is 0 unless they are still to be played. */
	struct recorded_heap summary;
	char unseen_names[NAMED_PROGRAM_LIMIT][16];
	size_t unseen_name_count; /* Past the limit where there are others. */
	byte_buffer scratch;
};

static void write_stack(void *context, uint32_t number, const struct heap_stack *stack)
{
	struct heap_recorder *heap = context;
	if (!heap->lasting) {
		mappings_note_sampled(heap->mappings, stack->pid);
		writer_add(heap->writer, encode_heap_stack(&heap->scratch, heap->output.event_id, number, stack));
		return;
	}
	lasting_stacks_add(heap->lasting, replay_process(&heap->replay, stack->pid), stack);
	if (heap->writer)
		lasting_stacks_write(heap->lasting, heap->writer, heap->mappings, heap->output.event_id);
}

static void mention_hidden_malloc(void *context, const struct heap_process *process)
{
	notices_add(((struct heap_recorder *)context)->notices, NOTICE_WARNING,
	            "--heap: %s has a malloc of its own linked into it: its objects are seen only as the mappings that "
	            "hold them; build it with the system's allocator, or a shared one",
	            process->name);
}

static uint64_t own_filter_count(void)
{
	AUTO_FREE char *status = system_file_text("/proc/self/status");
	AUTO_FREE char *lines = string_format("%s\n", status ?: "");
	struct filter_count count = {0};
	filter_count_read(&count, lines, strlen(lines));
	return count.sum;
}

struct error *heap_recorder_new(const char *command, struct notices *notices, struct heap_recorder **made)
{
	struct heap_recorder *heap = *made = memory_zeroed(1, sizeof(*heap));
	AUTO_FREE char *preload = NULL;
	heap->notices = notices;
	TRY(heap_preload_for(command, notices, &preload, &heap->is_command_explained));
	TRY(segment_open(&heap->segment));
	replay_init(&heap->replay, heap->segment.channel);
	heap->replay.new_stack = write_stack;
	heap->replay.hidden_malloc = mention_hidden_malloc;
	heap->replay.context = heap;
	if (preload) {
		heap->variables[0] = string_format("LD_PRELOAD=%s", preload);
		heap->variables[1] = string_format("%s=%x:%" PRIx64 ":%" PRIx64, HEAP_CHANNEL_VARIABLE,
		                                   heap->segment.id, own_filter_count(), heap->segment.channel->token);
	}
	return NULL;
}

void heap_recorder_free(struct heap_recorder **freeing)
{
	struct heap_recorder *heap = *freeing;
	if (!heap)
		return;
	segment_close(&heap->segment);
	replay_free(&heap->replay);
	lasting_stacks_free(heap->lasting);
	VEC_EACH (held, &heap->held)
		if (held->kind == HELD_SAMPLE)
			free(held->sample.record);
	VEC_FREE(&heap->held);
	VEC_FREE(&heap->scratch);
	free(heap->variables[0]);
	free(heap->variables[1]);
	free(heap);
	*freeing = NULL;
}

char *const *heap_recorder_variables(const struct heap_recorder *heap)
{
	return heap->variables;
}

void heap_describe_event(const struct event_plan *plan, struct perf_event_attr *attr)
{
	attr->sample_type |= PERF_SAMPLE_RAW;
	if (plan->drops_stack_copies) {
		attr->sample_type &= ~(uint64_t)PERF_SAMPLE_STACK_USER;
		attr->sample_stack_user = 0;
	}
}

static void read_cache_sizes(uint64_t *sizes)
{
	static const char folder[] = "/sys/devices/system/cpu/cpu0/cache";
	for (unsigned index = 0;; index++) {
		AUTO_FREE char *level_text = system_file_text("%s/index%u/level", folder, index);
		AUTO_FREE char *kind = system_file_text("%s/index%u/type", folder, index);
		AUTO_FREE char *kilobytes = system_file_text("%s/index%u/size", folder, index);
		if (!level_text || !kind || !kilobytes)
			return;
		unsigned long level = strtoul(level_text, NULL, 10);
		if (level && level <= HEAP_CACHE_LEVELS && strcmp(kind, "Instruction") != 0)
			sizes[level - 1] = strtoull(kilobytes, NULL, 10) << 10;
	}
}

void heap_recorder_start(struct heap_recorder *heap, pid_t command, const struct heap_output *output)
{
	heap->output = *output;
	heap->command = command;
	replay_start_process(&heap->replay, (uint32_t)command, NULL);
	read_cache_sizes(heap->summary.cache_sizes);
	heap->lasting = output->has_several_files ? lasting_stacks_new() : NULL;
}

void heap_recorder_hold_sample(struct heap_recorder *heap, const struct perf_event_header *sample, size_t event)
{
	const struct sample_start *start = (const void *)sample;
	void *copy = memcpy(memory_resize(NULL, sample->size, 1), sample, sample->size);
	VEC_PUSH(&heap->held, (struct held){start->time, HELD_SAMPLE, start->pid, .sample = {copy, event}});
}

void heap_recorder_note_mapping(struct heap_recorder *heap, const struct change *mapping)
{
	if (!(mapping->protection & PROT_EXEC) || mapping->name[0] != '/' || mapping->name[1] == '/')
		return;
	uint64_t binary = mapping->build_id ? hash_bytes(mapping->build_id->bytes, mapping->build_id->size)
	                                    : hash_mix(hash_mix(hash_string(mapping->name), mapping->inode),
	                                               mapping->inode_generation);
	struct code_range code = {mapping->start.value, mapping->start.value + mapping->size, binary + mapping->offset};
	if (heap->lasting)
		lasting_stacks_note_code(heap->lasting, code, mapping);
	VEC_PUSH(&heap->held, (struct held){mapping->time, HELD_MAPPING, mapping->pid, .code = code});
}

void heap_recorder_note_record(struct heap_recorder *heap, const struct perf_event_header *record, uint64_t time)
{
	struct cursor body = cursor_over(record + 1, record->size - sizeof(*record));
	struct held held = {time, .pid = cursor_u32(&body)};
	uint32_t second = cursor_u32(&body);
	if (record->type == PERF_RECORD_FORK) {
		held.kind = HELD_FORK;
		held.parent_pid = second;
	} else if (record->type == PERF_RECORD_EXIT) {
		held.kind = HELD_EXIT;
		held.tid = cursor_u32(&body);
	} else if (record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC)) {
		held.kind = HELD_EXEC;
		strncpy(held.name, cursor_string(&body), sizeof(held.name) - 1);
	} else {
		return;
	}
	VEC_PUSH(&heap->held, held);
}

/* A process has a name once it has called exec. */
static void count_if_unseen(struct heap_recorder *heap, const struct heap_process *process)
{
	if (process->has_library || !process->name[0])
		return;
	bool is_explained =
		heap->is_command_explained && (process->pid == (uint32_t)heap->command || !heap->variables[0]);
	heap->summary.unseen_programs++;
	for (size_t index = 0; index < MIN(heap->unseen_name_count, NAMED_PROGRAM_LIMIT); index++)
		is_explained |= strcmp(heap->unseen_names[index], process->name) == 0;
	if (!is_explained && heap->unseen_name_count++ < NAMED_PROGRAM_LIMIT)
		memcpy(heap->unseen_names[heap->unseen_name_count - 1], process->name, sizeof(process->name));
}

static void end_process(struct heap_recorder *heap, struct heap_process *process, uint64_t ticks)
{
	count_if_unseen(heap, process);
	replay_end_process(&heap->replay, process, ticks);
}

static void play_fork(struct heap_recorder *heap, const struct held *fork, uint64_t ticks)
{
	struct heap_process *parent = replay_process(&heap->replay, fork->parent_pid);
	struct heap_process *earlier = replay_process(&heap->replay, fork->pid);
	if (parent && parent == earlier) {
		parent->threads++;
		return;
	}
	if (earlier)
		end_process(heap, earlier, ticks);
	/* Without the kernel's records of the child, its frames would mean nothing. */
	const struct event_plan *plan = heap->output.plan;
	if (parent && plan->events.items[plan->tracker].attr.inherit)
		replay_start_process(&heap->replay, fork->pid, parent)->changed_at = fork->time;
}

static void play_sample(struct heap_recorder *heap, const struct held *held, uint64_t ticks)
{
	const struct event_plan *plan = heap->output.plan;
	struct joining joining = {&plan->events.items[held->sample.event].attr, plan->drops_stack_copies,
	                          held->sample.event == plan->has_bursts,
	                          held->time >= heap->played_until && ticks > heap->replay.blind_until};
	heap->output.take_sample(heap->output.context,
	                         heap_join(&heap->replay, held->sample.record, &joining, &heap->scratch));
	free(held->sample.record);
}

static void play_held(struct heap_recorder *heap, const struct held *held, uint64_t ticks)
{
	struct heap_process *process = replay_process(&heap->replay, held->pid);
	if (held->kind == HELD_SAMPLE) {
		play_sample(heap, held, ticks);
	} else if (held->kind == HELD_FORK) {
		play_fork(heap, held, ticks);
	} else if (process && held->kind == HELD_MAPPING) {
		replay_map_code(process, held->code);
		process->changed_at = MAX(process->changed_at, held->time);
	} else if (process && held->kind == HELD_EXEC) {
		count_if_unseen(heap, process);
		replay_end_image(&heap->replay, process, ticks);
		memcpy(process->name, held->name, sizeof(process->name));
	} else if (process && held->kind == HELD_EXIT) {
		replay_end_thread(&heap->replay, held->tid, ticks);
		/* The record of another thread's start may have been lost, and its stream must not go to a third. */
		if (process->threads > 1)
			process->threads--;
		else if (!replay_has_threads(&heap->replay, process, ticks))
			end_process(heap, process, ticks);
	}
}

static void play_calls_until(struct heap_recorder *heap, uint64_t ticks)
{
	if (heap->first_drop && heap->first_drop <= ticks) {
		replay_until(&heap->replay, heap->first_drop);
		replay_go_blind(&heap->replay, heap->last_drop);
		heap->first_drop = 0;
	}
	replay_until(&heap->replay, ticks);
}

static void play_until(struct heap_recorder *heap, uint64_t time)
{
	struct heap_channel *channel = heap->segment.channel;
	uint64_t first_drop = atomic_exchange(&channel->first_drop, 0);
	heap->first_drop = heap->first_drop ?: first_drop;
	heap->last_drop = channel->last_drop;
	heap->replay.tick_length = segment_tick_length(&heap->segment);
	streams_refresh(&heap->replay.streams);
	VEC_SORT_BY(&heap->held, time);
	size_t played = 0;
	for (; played < heap->held.count && heap->held.items[played].time < time; played++) {
		uint64_t ticks = segment_ticks_at(&heap->segment, heap->held.items[played].time);
		play_calls_until(heap, ticks);
		play_held(heap, &heap->held.items[played], ticks);
	}
	if (played)
		memmove(heap->held.items, heap->held.items + played,
		        (heap->held.count -= played) * sizeof(struct held));
	play_calls_until(heap, segment_ticks_at(&heap->segment, time));
	heap->played_until = time;
}

uint64_t heap_recorder_end_round(struct heap_recorder *heap)
{
	uint64_t now = segment_read_clocks(&heap->segment);
	if (heap->drained_after)
		play_until(heap, MIN(heap->drained_after, now - SAMPLE_DELAY_NANOSECONDS));
	if (++heap->segment.channel->round % ROUNDS_BETWEEN_SWEEPS == 0)
		replay_end_vanished_threads(&heap->replay);
	heap->drained_after = clock_now(CLOCK_MONOTONIC);
	VEC_EACH (held, &heap->held)
		if (held->kind == HELD_SAMPLE)
			return held->time;
	return UINT64_MAX;
}

int heap_recorder_round_milliseconds(const struct heap_recorder *heap)
{
	return streams_are_crowded(&heap->replay.streams) ? 1 : ROUND_MILLISECONDS;
}

static void mention_gaps(const struct heap_recorder *heap)
{
	uint64_t waited = heap->segment.channel->waits * HEAP_WAIT_MICROSECONDS;
	uint64_t dropped = heap->segment.channel->dropped;
	if (dropped)
		notices_add(heap->notices, NOTICE_WARNING,
		            "--heap: the recorder fell behind, and %" PRIu64
		            " calls of the allocator were dropped: the counts are too "
		            "low, and older objects have no site",
		            dropped);
	else if (waited >= MENTIONED_WAIT_MICROSECONDS)
		notices_add(heap->notices, NOTICE_NOTE,
		            "--heap: the program's threads waited %.1f s in all for the recorder",
		            (double)waited / 1e6);
	AUTO_FREE char *names = NULL;
	for (size_t index = 0; index < MIN(heap->unseen_name_count, NAMED_PROGRAM_LIMIT); index++) {
		AUTO_FREE char *earlier = names;
		names = string_format("%s%s%s", earlier ?: "", earlier ? ", " : "", heap->unseen_names[index]);
	}
	if (names)
		notices_add(
			heap->notices, NOTICE_WARNING,
			"--heap: the allocations of %s%s were not seen, or not to the end: a program is not "
			"followed if it is static, set-user-ID, or built with musl, a glibc before 2.35 or a "
			"sanitizer; if it starts as "
			"another user, in another namespace or without LD_PRELOAD; or once it has a seccomp filter, "
			"or locks its memory under a limit",
			names, heap->unseen_name_count > NAMED_PROGRAM_LIMIT ? " and others" : "");
}

void heap_recorder_finish(struct heap_recorder *heap)
{
	struct replay *replay = &heap->replay;
	heap->segment.channel->is_closed = true;
	play_until(heap, segment_read_clocks(&heap->segment));
	for (size_t index = 0; index < replay->processes.count; index++) {
		const struct process_entry *entry = table_at(&replay->processes, index);
		/* Its streams stay open, since it may still be writing to them. */
		if (entry->process)
			end_process(heap, entry->process, 0);
	}
	mention_gaps(heap);
}

void heap_recorder_begin_file(struct heap_recorder *heap, struct writer *writer, struct mappings *mappings)
{
	heap->writer = writer;
	heap->mappings = mappings;
	heap->dropped_before = heap->segment.channel->dropped;
	heap->summary.unseen_programs = 0;
	ledger_restart(&heap->replay.ledger);
	writer_add(writer, encode_heap_start(&heap->scratch, heap->output.event_id, &heap->summary));
	if (!heap->lasting)
		return;
	lasting_stacks_rewind(heap->lasting);
	lasting_stacks_write(heap->lasting, writer, mappings, heap->output.event_id);
}

void heap_recorder_end_file(struct heap_recorder *heap)
{
	struct ledger *ledger = &heap->replay.ledger;
	uint64_t event_id = heap->output.event_id;
	for (uint32_t stack = 0; stack < ledger->rows.count; stack++)
		writer_add(heap->writer, encode_heap_counts(&heap->scratch, event_id, stack,
		                                            &ledger_row_to_change(ledger, stack)->counts));
	heap->summary.dropped_calls = heap->segment.channel->dropped - heap->dropped_before;
	writer_add(heap->writer, encode_heap_end(&heap->scratch, event_id, &heap->summary));
	heap->writer = NULL;
}
