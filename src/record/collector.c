#include "record/collector.h"

#include "record/events/perf_event.h"

#include <sys/param.h>

/* What SAMPLE_COMMON_FIELDS put at the end of every record that is not a sample. */
struct record_end {
	uint32_t pid, tid;
	uint64_t time;
	uint32_t cpu, reserved;
	uint64_t id;
};

static struct record_end end_of(const struct perf_event_header *record)
{
	return ((const struct record_end *)((const char *)record + record->size))[-1];
}

static struct cursor body_of(const struct perf_event_header *record)
{
	return cursor_over(record + 1, record->size - sizeof(*record));
}

static void restate_change(void *context, const struct change *change)
{
	struct collector *collector = context;
	if (change->kind == CHANGE_MAP)
		mappings_restate(collector->mappings, change);
	else
		writer_add(collector->writer, encode_change(&collector->scratch, collector->tracker, change));
}

/* Whether the file had not heard of it. */
static bool is_first_mention(struct collector *collector, uint32_t pid)
{
	bool added = false;
	if (collector->journal)
		table_add(&collector->introduced, &pid, &added);
	return added;
}

/* A file tells only of the processes that are active in its time. One that has moved into a cgroup has no history. */
static void introduce(struct collector *collector, uint32_t pid)
{
	if (is_first_mention(collector, pid) &&
	    !journal_restate(collector->journal, pid, (struct change_sink){restate_change, collector}) &&
	    (pid_t)pid > 0)
		VEC_PUSH(&collector->strangers, (pid_t)pid);
}

void collector_describe_strangers(struct collector *collector)
{
	bool with_data = collector->plan->events.items[collector->plan->tracker].attr.mmap_data;
	VEC_EACH (pid, &collector->strangers)
		if (*pid)
			describe_process(*pid, with_data, (struct change_sink){collect_change, collector});
	collector->strangers.count = 0;
}

/* The kernel tells all that follows a start or an exec, and /proc no longer shows what came before. */
static void drop_if_stranger(struct collector *collector, const struct change *change)
{
	bool starts_anew = change->kind == CHANGE_FORK
	                           ? change->pid != change->parent_pid
	                           : change->kind == CHANGE_COMM && (change->misc & PERF_RECORD_MISC_COMM_EXEC);
	VEC_EACH (pid, &collector->strangers)
		*pid = starts_anew && *pid == (pid_t)change->pid ? 0 : *pid;
}

static void write_change(void *context, const struct change *change)
{
	struct collector *collector = context;
	if (change->kind == CHANGE_FORK)
		introduce(collector, change->parent_pid);
	if (change->time && change->kind != CHANGE_FORK)
		introduce(collector, change->pid);
	else
		is_first_mention(collector, change->pid);
	drop_if_stranger(collector, change);
	/* The child runs its parent's binaries. */
	if (change->kind == CHANGE_FORK && change->pid != change->parent_pid)
		mappings_note_sampled(collector->mappings, change->parent_pid);
	if (change->kind == CHANGE_MAP)
		mappings_add(collector->mappings, change);
	else
		restate_change(collector, change);
}

void collect_change(void *context, const struct change *change)
{
	struct collector *collector = context;
	if (change->kind == CHANGE_MAP && collector->heap)
		heap_recorder_note_mapping(collector->heap, change);
	if (collector->writer)
		write_change(collector, change);
	if (collector->journal)
		journal_add(collector->journal, change);
}

void collector_begin_file(struct collector *collector, struct writer *writer, struct mappings *mappings)
{
	collector->writer = writer;
	collector->mappings = mappings;
	collector->introduced = (struct table){sizeof(uint32_t), sizeof(uint32_t)};
	if (collector->journal) {
		introduce(collector, NO_TASK);
		journal_repeat_unsettled(collector->journal, (struct change_sink){write_change, collector});
	}
	if (collector->heap)
		heap_recorder_begin_file(collector->heap, writer, mappings);
}

void collector_end_file(struct collector *collector)
{
	collector_describe_strangers(collector);
	if (collector->heap)
		heap_recorder_end_file(collector->heap);
	if (collector->journal)
		journal_sweep(collector->journal);
	mappings_end_round(collector->mappings, collector->latest_time);
	table_free(&collector->introduced);
	stack_trimmer_free(&collector->trimmer);
	collector->writer = NULL;
	collector->mappings = NULL;
}

void collector_free(struct collector *collector)
{
	writer_close(&collector->writer);
	mappings_free(collector->mappings);
	journal_free(collector->journal);
	table_free(&collector->introduced);
	stack_trimmer_free(&collector->trimmer);
	VEC_FREE(&collector->strangers);
	VEC_FREE(&collector->scratch);
}

static void collect_mapping(struct collector *collector, const struct perf_event_header *record)
{
	struct cursor body = body_of(record);
	struct change change = {.kind = CHANGE_MAP, .time = end_of(record).time, .cpu = end_of(record).cpu};
	struct build_id id;
	change.misc = record->misc & ~PERF_RECORD_MISC_MMAP_BUILD_ID;
	change.pid = cursor_u32(&body);
	change.tid = cursor_u32(&body);
	change.start.value = cursor_u64(&body);
	change.size = cursor_u64(&body);
	change.offset = cursor_u64(&body);
	if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		uint8_t size = (uint8_t)cursor_u32(&body);
		id = build_id_from(cursor_take(&body, BUILD_ID_RECORDED_LIMIT), size);
		change.build_id = &id;
	} else {
		change.major = cursor_u32(&body);
		change.minor = cursor_u32(&body);
		change.inode = cursor_u64(&body);
		change.inode_generation = cursor_u64(&body);
	}
	change.protection = cursor_u32(&body);
	change.flags = cursor_u32(&body);
	change.name = cursor_string(&body);
	collect_change(collector, &change);
}

void collect_whole_sample(void *context, const struct perf_event_header *record)
{
	struct collector *collector = context;
	uint32_t pid = ((const struct sample_start *)record)->pid;
	/* A burst can end after the window in which it began. */
	if (!collector->writer)
		return;
	introduce(collector, pid);
	mappings_note_sampled(collector->mappings, pid);
	if ((record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
		mappings_note_sampled(collector->mappings, NO_TASK);
	collector->samples++;
	writer_add(collector->writer, record);
}

static void collect_sample(struct collector *collector, const struct perf_event_header *record, size_t event)
{
	const struct perf_event_attr *attr = &collector->plan->events.items[event].attr;
	if (event_copies_whole_stacks(attr) && !collector->plan->drops_stack_copies)
		record = stack_trim(&collector->trimmer, attr, record);
	if (collector->heap)
		heap_recorder_hold_sample(collector->heap, record, event);
	else
		collect_whole_sample(collector, record);
}

static void collect_task(struct collector *collector, const struct perf_event_header *record)
{
	struct cursor body = body_of(record);
	struct change change = {
		.time = end_of(record).time, .misc = record->misc, .cpu = end_of(record).cpu, .name = ""};
	change.pid = cursor_u32(&body);
	if (record->type == PERF_RECORD_COMM) {
		change.kind = CHANGE_COMM;
		change.tid = cursor_u32(&body);
		change.name = cursor_string(&body);
	} else {
		change.kind = record->type == PERF_RECORD_FORK ? CHANGE_FORK : CHANGE_EXIT;
		change.parent_pid = cursor_u32(&body);
		change.tid = cursor_u32(&body);
		change.parent_tid = cursor_u32(&body);
	}
	if (change.kind == CHANGE_COMM || (change.kind == CHANGE_FORK && change.pid != change.parent_pid))
		stack_trimmer_forget(&collector->trimmer, change.pid);
	if (collector->heap)
		heap_recorder_note_record(collector->heap, record, change.time);
	collect_change(collector, &change);
}

void collect_record(void *context, const struct perf_event_header *record, size_t event)
{
	struct collector *collector = context;
	struct cursor body = body_of(record);
	uint64_t time =
		record->type == PERF_RECORD_SAMPLE ? ((const struct sample_start *)record)->time : end_of(record).time;
	collector->latest_time = MAX(collector->latest_time, time);
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		collect_sample(collector, record, event);
		return;
	case PERF_RECORD_MMAP2:
		collect_mapping(collector, record);
		return;
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		collect_task(collector, record);
		return;
	case PERF_RECORD_LOST:
		cursor_u64(&body);
		collector->lost += cursor_u64(&body);
		if (collector->journal)
			journal_doubt(collector->journal);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		collector->dropped_by_hardware += cursor_u64(&body);
		break;
	case PERF_RECORD_THROTTLE:
		collector->throttled++;
		break;
	default:
		break;
	}
	if (collector->writer)
		writer_add(collector->writer, record);
}

void collect_burst(void *context, const struct sample *sample)
{
	struct collector *collector = context;
	struct sample in_order = *sample;
	in_order.time = MAX(sample->time, collector->settled_time);
	collector->latest_time = MAX(collector->latest_time, sample->time);
	AUTO_VEC byte_buffer record = {0};
	collect_whole_sample(collector, encode_sample(&record, collector->burst_event, &in_order));
}

void collect_lost_total(struct collector *collector, uint64_t total)
{
	if (total <= collector->lost || !collector->writer)
		return;
	writer_add(collector->writer, encode_lost(&collector->scratch, collector->tracker, collector->latest_time,
	                                          total - collector->lost));
	collector->lost = total;
}
