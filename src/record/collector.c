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

void collect_change(void *context, const struct change *change)
{
	struct collector *collector = context;
	if (change->kind == CHANGE_MAP && collector->heap)
		heap_recorder_note_mapping(collector->heap, change);
	if (change->kind == CHANGE_MAP)
		mappings_add(collector->mappings, change);
	else
		writer_add(collector->writer, encode_change(&collector->scratch, collector->tracker, change));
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

static void collect_sample(struct collector *collector, const struct perf_event_header *record, size_t event)
{
	const struct sample_start *start = (const void *)record;
	const struct perf_event_attr *attr = &collector->plan->events.items[event].attr;
	mappings_note_sampled(collector->mappings, start->pid);
	if ((record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
		mappings_note_sampled(collector->mappings, NO_TASK);
	collector->samples++;
	if (event_copies_whole_stacks(attr) && !collector->plan->drops_stack_copies)
		record = stack_trim(&collector->trimmer, attr, record);
	if (collector->heap)
		heap_recorder_hold_sample(collector->heap, record, event);
	else
		writer_add(collector->writer, record);
}

static void note_fork(struct collector *collector, struct cursor body)
{
	uint32_t pid = cursor_u32(&body), parent = cursor_u32(&body);
	if (pid == parent)
		return;
	stack_trimmer_forget(&collector->trimmer, pid);
	/* The child runs its parent's binaries. */
	mappings_note_sampled(collector->mappings, parent);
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
		stack_trimmer_forget(&collector->trimmer, cursor_u32(&body));
		break;
	case PERF_RECORD_FORK:
		note_fork(collector, body);
		break;
	case PERF_RECORD_LOST:
		cursor_u64(&body);
		collector->lost += cursor_u64(&body);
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
	if (collector->heap)
		heap_recorder_note_record(collector->heap, record, time);
	writer_add(collector->writer, record);
}

void collect_burst(void *context, const struct sample *sample)
{
	struct collector *collector = context;
	struct sample in_order = *sample;
	in_order.time = MAX(sample->time, collector->settled_time);
	mappings_note_sampled(collector->mappings, sample->pid);
	collector->samples++;
	collector->latest_time = MAX(collector->latest_time, sample->time);
	writer_add(collector->writer, encode_sample(&collector->scratch, collector->burst_event, &in_order));
}

void collect_lost_total(struct collector *collector, uint64_t total)
{
	if (total <= collector->lost)
		return;
	writer_add(collector->writer, encode_lost(&collector->scratch, collector->tracker, collector->latest_time,
	                                          total - collector->lost));
	collector->lost = total;
}
