/* The first pass: counts and checks every record, keeps what is not a sample, and divides the samples into chunks. */
#include "base/sort.h"
#include "perfdata/attachment.h"
#include "perfdata/source.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
	INFLATED_CHUNK_SIZE = 1 << 18,
	/* A real record's time takes two compressed bytes or more. A repeated stack copy takes next to none. */
	COUNTED_STACK_SIZE = 8192,
	INFLATION_ALLOWANCE = 1 << 26,
	INFLATION_RATIO_LIMIT = 5000,
	INFLATED_CHANGE_ALLOWANCE = 1 << 20,
};

struct scan {
	struct recording *recording;
	const struct progress *progress;
	struct notices *notices;
	struct stream stream;
	uint64_t earliest_time; /* In the chunk so far. */
	bool has_samples;       /* Likewise. */
	bool has_compressed;
	uint64_t malformed, unowned;
	uint64_t uncounted_size; /* Of stack copies past COUNTED_STACK_SIZE. */
	struct error *error;
};

/* Each record's place depends on the one before, and stack copies put them too far apart for the CPU to guess. But
 * neighbours are nearly of one size, so the fields between two copies lie where this sample's do. */
static void prefetch_later_samples(const struct record *record, const uint8_t *stack)
{
	enum { RECORDS_AHEAD = 6, CACHE_LINE = 64 };
	uintptr_t distance = RECORDS_AHEAD * (sizeof(struct perf_event_header) + record->body.size);
	for (uintptr_t at = (uintptr_t)record->body.bytes - CACHE_LINE; at < (uintptr_t)stack + CACHE_LINE;
	     at += CACHE_LINE)
		__builtin_prefetch((const void *)(at + distance));
}

/* False where the sample is too short for its fields. */
static bool note_varying_fields(struct scan *scan, const struct event *event, const struct record *record)
{
	struct sample sample;
	struct counter_values counters;
	if (!sample_parse(event, record, &sample, &counters))
		return false;
	const uint8_t *stack = sample.user_stack.bytes, *end = record->body.bytes + record->body.size;
	if (stack)
		prefetch_later_samples(record, stack);
	if (scan->stream.is_inflated && stack && end - stack > COUNTED_STACK_SIZE)
		scan->uncounted_size += (uint64_t)(end - stack) - COUNTED_STACK_SIZE;
	return true;
}

static bool note_sample(struct scan *scan, const struct record *record)
{
	const struct event *event = events_of_sample(scan->recording, record->body);
	if (!event) {
		scan->unowned++;
		return true;
	}
	const struct event_layout *layout = &scan->recording->source->layouts.items[event->index];
	if (layout->fixed_size ? record->body.size < layout->fixed_size : !note_varying_fields(scan, event, record))
		return false;
	uint64_t time = 0;
	if (event->attr.sample_type & PERF_SAMPLE_TIME)
		memcpy(&time, record->body.bytes + layout->time_offset, sizeof(time));
	scan->has_samples = true;
	scan->earliest_time = MIN(scan->earliest_time, time);
	scan->recording->last_time = MAX(scan->recording->last_time, time);
	return true;
}

static bool note_loss(struct recording *recording, const struct record *record)
{
	struct cursor body = cursor_of(record->body);
	bool in_buffer = record->type == PERF_RECORD_LOST;
	const struct event *event = in_buffer ? events_by_id(recording, cursor_u64(&body))
	                                      : events_read_trailer(recording, record->body).event;
	uint64_t lost = cursor_u64(&body);
	if (!recording->events.count || (record->misc & MISC_LOST_SAMPLES_BPF))
		return true;
	struct event_layout *layout = &recording->source->layouts.items[event ? event->index : 0];
	*(in_buffer ? &layout->lost_in_buffer : &layout->lost_samples) += lost;
	return !body.failed;
}

static bool note_deferred_chain(struct recording *recording, const struct record *record)
{
	struct recording_source *source = recording->source;
	struct cursor body = cursor_of(record->body);
	struct deferred_key key = {cursor_u64(&body), events_read_trailer(recording, record->body).tid};
	uint64_t count = cursor_u64(&body);
	const void *chain = cursor_array(&body, count, sizeof(uint64_t));
	if (body.failed)
		return false;
	struct deferred_chain *deferred = table_add(&source->deferred, &key, NULL);
	deferred->chain = intern_bytes(&source->chains, chain, count * sizeof(uint64_t));
	return true;
}

static bool note_attr(struct scan *scan, const struct record *record)
{
	struct cursor body = cursor_of(record->body);
	cursor_u32(&body);
	uint32_t size = cursor_u32(&body);
	size = size ? size : PERF_ATTR_SIZE_VER0;
	if (size > record->body.size)
		return false;
	scan->error = events_add(scan->recording, (struct span){record->body.bytes, size},
	                         (struct span){record->body.bytes + size, record->body.size - size});
	return true;
}

static bool note_event_update(struct recording *recording, const struct record *record)
{
	struct cursor body = cursor_of(record->body);
	uint64_t kind = cursor_u64(&body);
	struct event *event = events_by_id(recording, cursor_u64(&body));
	if (kind == EVENT_UPDATE_ATTACHMENT)
		return attachment_add_piece(recording, body);
	if (event && kind == EVENT_UPDATE_NAME && !body.failed)
		event->name = source_string(recording->source, (struct span){body.at, cursor_left(&body)});
	return heap_read_update(recording, kind, &body);
}

/* How perf 3 named the events of a pipe. */
static bool note_event_type(struct recording *recording, const struct record *record)
{
	struct cursor body = cursor_of(record->body);
	uint64_t config = cursor_u64(&body);
	struct event *event = recording->events.count == 1 ? recording->events.items : NULL;
	if (event && !event->name && event->attr.config == config && !body.failed)
		event->name = source_string(recording->source, (struct span){body.at, cursor_left(&body)});
	return !body.failed;
}

static bool note_feature(struct recording *recording, const struct record *record)
{
	struct cursor body = cursor_of(record->body);
	uint64_t feature = cursor_u64(&body);
	return !body.failed && features_read(recording, feature, (struct span){body.at, cursor_left(&body)});
}

/* False where the record is malformed. */
static bool note_other_record(struct scan *scan, const struct record *record, uint64_t offset)
{
	struct recording *recording = scan->recording;
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
	case PERF_RECORD_KSYMBOL:
		return changes_add(recording, record, stream_position(recording->source->streams.count, offset));
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		return note_loss(recording, record);
	case RECORD_CALLCHAIN_DEFERRED:
		return note_deferred_chain(recording, record);
	case RECORD_HEADER_ATTR:
		return note_attr(scan, record);
	case RECORD_HEADER_EVENT_TYPE:
		return note_event_type(recording, record);
	case RECORD_HEADER_BUILD_ID:
		return features_add_binary(recording, record);
	case RECORD_HEADER_FEATURE:
		return note_feature(recording, record);
	case RECORD_EVENT_UPDATE:
		return note_event_update(recording, record);
	default:
		scan->has_compressed |= record_is_compressed(record->type);
		return true;
	}
}

/* Takes the samples that follow `first` in its size and event, with less work for each. They start before `limit`. */
static void note_like_samples(struct scan *scan, const struct record *first, struct cursor *records, size_t limit)
{
	struct recording *recording = scan->recording;
	const struct event *event = events_of_sample(recording, first->body);
	const struct event_layout *layout = event ? &recording->source->layouts.items[event->index] : NULL;
	if (!layout || !layout->fixed_size || !(event->attr.sample_type & PERF_SAMPLE_TIME))
		return;
	const size_t size = sizeof(struct perf_event_header) + first->body.size, time_offset = layout->time_offset;
	const bool needs_ids = recording->source->needs_ids;
	uint64_t earliest = scan->earliest_time, latest = recording->last_time, time;
	size_t done = 0;
	for (size_t left = cursor_left(records); done < limit && left - done >= size; done += size) {
		struct perf_event_header header;
		memcpy(&header, records->at + done, sizeof(header));
		struct span body = {records->at + done + sizeof(header), first->body.size};
		if (header.type != PERF_RECORD_SAMPLE || header.size != size ||
		    (needs_ids && events_of_sample_by_id(recording, body) != event))
			break;
		prefetch_small_records(body.bytes);
		memcpy(&time, body.bytes + time_offset, sizeof(time));
		earliest = MIN(earliest, time);
		latest = MAX(latest, time);
	}
	cursor_take(records, done);
	scan->earliest_time = earliest;
	recording->last_time = latest;
	recording->record_counts[PERF_RECORD_SAMPLE] += done / size;
}

/* Scans records until `limit` bytes are passed or one is not whole, and makes them a chunk at `offset`. */
static enum record_status scan_chunk(struct scan *scan, struct cursor *records, uint64_t offset, size_t limit)
{
	struct recording *recording = scan->recording;
	const uint8_t *start = records->at;
	enum record_status status = RECORD_IS_WHOLE;
	scan->earliest_time = UINT64_MAX;
	scan->has_samples = false;
	for (size_t done = 0; done < limit && !scan->error; done = (size_t)(records->at - start)) {
		struct record record;
		status = record_next(records, &record);
		if (status != RECORD_IS_WHOLE)
			break;
		bool is_sample = record.type == PERF_RECORD_SAMPLE;
		if (!is_sample && !record_type_name(record.type)) {
			recording->unknown_records++;
		} else if (is_sample ? note_sample(scan, &record) : note_other_record(scan, &record, offset + done)) {
			recording->record_counts[record.type]++;
			if (is_sample)
				note_like_samples(scan, &record, records,
				                  limit - MIN(limit, (size_t)(records->at - start)));
		} else {
			scan->malformed++;
		}
	}
	/* An inflated stream cannot skip, so its chunks must leave no gap. */
	if (scan->has_samples || scan->stream.is_inflated)
		VEC_PUSH(&scan->stream.chunks,
		         (struct chunk){offset, (uint64_t)(records->at - start), scan->earliest_time});
	return status;
}

static void show_progress(const struct scan *scan, size_t done)
{
	if (scan->progress->show)
		scan->progress->show(scan->progress->context, "Reading the recording", done, scan->stream.data.size);
}

static void report_damage(const struct scan *scan, size_t position, const char *cause)
{
	notices_add_error(scan->notices, NOTICE_PARTIAL,
	                  error_at(scan->stream.path, scan->stream.data.offset + position,
	                           "%s; using the whole samples before it", cause));
}

static void scan_plain(struct scan *scan)
{
	AUTO_WINDOW struct window window = {0};
	enum record_status status = RECORD_IS_WHOLE;
	uint64_t offset = 0, size = scan->stream.data.size;
	for (size_t done = 1; done && status != RECORD_IS_MALFORMED && offset < size && !scan->error; offset += done) {
		struct cursor records = records_from(&window, scan->stream.data, offset);
		show_progress(scan, offset);
		status = scan_chunk(scan, &records, offset, RECORD_WINDOW_SIZE);
		done = cursor_position(&records);
	}
	if (status == RECORD_IS_MALFORMED)
		report_damage(scan, offset, "the recording is damaged: a record has an impossible type or size");
	else if (offset < size && !scan->error && !scan->stream.is_known_cut)
		report_damage(scan, offset, "the recording is truncated in the middle of a record");
	scan->stream.data.size = offset;
}

static struct error *check_inflation(const struct scan *scan, uint64_t compressed, uint64_t inflated, size_t changes)
{
	if (inflated - scan->uncounted_size > INFLATION_ALLOWANCE + compressed * INFLATION_RATIO_LIMIT)
		return error_new("%s: inflates to more than the limit of %d times its size", scan->stream.path,
		                 INFLATION_RATIO_LIMIT);
	if (changes > INFLATED_CHANGE_ALLOWANCE + compressed)
		return error_new("%s: inflates to more than the limit of one process record for each byte",
		                 scan->stream.path);
	return NULL;
}

static size_t kept_record_count(const struct recording *recording)
{
	return recording->changes.count + recording->binaries.count + recording->source->deferred.count +
	       recording->heap.stacks.count;
}

static void scan_inflated(struct scan *scan)
{
	AUTO_INFLATER struct inflater *inflater = inflater_new(scan->stream.data);
	AUTO_FREE uint8_t *buffer = memory_resize(NULL, INFLATED_CHUNK_SIZE, 1);
	size_t held = 0, kept_before = kept_record_count(scan->recording);
	uint64_t offset = 0;
	enum record_status status = RECORD_IS_CUT;
	for (size_t got; status != RECORD_IS_MALFORMED && !scan->error &&
	                 (got = inflater_read(inflater, buffer + held, INFLATED_CHUNK_SIZE - held));) {
		struct cursor records = cursor_over(buffer, held + got);
		status = scan_chunk(scan, &records, offset, SIZE_MAX);
		offset += cursor_position(&records);
		held = cursor_left(&records);
		memmove(buffer, records.at, held);
		show_progress(scan, inflater_position(inflater));
		if (!scan->error)
			scan->error = error_cure(check_inflation(scan, inflater_position(inflater), offset,
			                                         kept_record_count(scan->recording) - kept_before),
			                         "record again without -z");
	}
	if (scan->error)
		return;
	if (inflater_problem(inflater)) {
		AUTO_FREE char *cause = string_format("the compressed data is damaged: %s", inflater_problem(inflater));
		report_damage(scan, inflater_position(inflater), cause);
	} else if (status == RECORD_IS_MALFORMED) {
		report_damage(scan, inflater_position(inflater),
		              "the compressed data holds a record with an impossible type or size");
	} else if (held && !scan->stream.is_known_cut) {
		report_damage(scan, inflater_position(inflater),
		              "the compressed data is truncated in the middle of a record");
	}
}

static void finish_stream(struct scan *scan)
{
	struct chunk *chunks = scan->stream.chunks.items;
	for (size_t i = scan->stream.chunks.count; i > 1; i--)
		chunks[i - 2].earliest_time = MIN(chunks[i - 2].earliest_time, chunks[i - 1].earliest_time);
	show_progress(scan, scan->stream.data.size);
	VEC_PUSH(&scan->recording->source->streams, scan->stream);
	memset(&scan->stream.chunks, 0, sizeof(scan->stream.chunks));
}

struct error *scan_records(struct recording *recording, struct stream plain, const struct workers *workers,
                           struct notices *notices)
{
	struct scan scan = {recording, &workers->progress, notices, plain};
	scan_plain(&scan);
	finish_stream(&scan);
	if (scan.has_compressed && !scan.error) {
		scan.stream.is_inflated = true;
		scan_inflated(&scan);
		finish_stream(&scan);
	}
	if (scan.malformed)
		notices_add(notices, NOTICE_PARTIAL,
		            "%s: skipped %" PRIu64 " damaged records that are too short for their fields", plain.path,
		            scan.malformed);
	if (scan.unowned)
		notices_add(notices, NOTICE_PARTIAL,
		            "%s: skipped %" PRIu64 " samples of events that the recording does not describe",
		            plain.path, scan.unowned);
	return scan.error;
}

static uint64_t time_of_change(const void *change)
{
	return ((const struct change *)change)->moment.time;
}

static void add_up_losses(struct recording *recording)
{
	VEC_EACH (event, &recording->events) {
		const struct event_layout *layout = &recording->source->layouts.items[event->index];
		/* With PERF_FORMAT_LOST the recorder ends with a total that includes what the buffers reported. */
		event->lost = event->attr.read_format & PERF_FORMAT_LOST
		                      ? MAX(layout->lost_in_buffer, layout->lost_samples)
		                      : layout->lost_in_buffer + layout->lost_samples;
		recording->lost += event->lost;
	}
}

void scan_finish(struct recording *recording)
{
	recording->first_time = recording->last_time;
	VEC_EACH (stream, &recording->source->streams)
		if (stream->chunks.count)
			recording->first_time = MIN(recording->first_time, stream->chunks.items->earliest_time);
	if (!recording->source->is_timed)
		VEC_EACH (change, &recording->changes)
			change->moment.time = 0;
	/* They were added by position, which settles ties. */
	VEC_SORT_BY_KEY(&recording->changes, time_of_change, NULL);
	add_up_losses(recording);
	events_finish(recording);
}
