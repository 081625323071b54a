/* The later passes: hands the samples of each chunk to a visitor, in parallel or in order. */
#include "base/lock.h"
#include "perfdata/folding.h"

#include <stdatomic.h>

/* Takes one stream's chunks in turn. */
struct stream_reader {
	const struct stream *stream;
	size_t index, next_chunk;
	struct inflater *inflater;
	pthread_mutex_t lock;
};

struct loaded_chunk {
	struct span bytes;
	uint64_t position;
	struct window window; /* Closed where it was inflated. */
	size_t waiting;       /* Its samples that wait for their turn. */
};

struct counter {
	struct counter_key {
		uint64_t id, tid;
	} key;
	uint64_t value;
};

struct reading {
	const struct recording *recording;
	sample_visitor *visit;
	void *context;
	struct stream_reader *readers;
	VEC(uint32_t) turns;   /* In parallel: the stream from which each item of work takes a chunk. */
	struct table counters; /* In order: the last value of each counter. */
	atomic_bool is_stopped;
	struct change_order changes;
	struct folder **folders; /* NULL, or a place for each worker's. */
};

typedef VEC(uint64_t) word_list;

/* What one thread keeps from one sample to the next. */
struct delivery {
	unsigned worker;
	struct sample sample;
	const struct event *parsed_event; /* `sample` holds a whole one of this event. */
	word_list joined_chain;
};

static void delivery_free(struct delivery *delivery)
{
	VEC_FREE(&delivery->joined_chain);
}

static void reading_start(struct reading *reading)
{
	const struct recording_source *source = reading->recording->source;
	reading->readers = memory_zeroed(source->streams.count, sizeof(*reading->readers));
	reading->counters = TABLE_OF(struct counter, key);
	for (size_t i = 0; i < source->streams.count; i++)
		reading->readers[i] =
			(struct stream_reader){&source->streams.items[i], i, .lock = PTHREAD_MUTEX_INITIALIZER};
}

static void reading_finish(struct reading *reading)
{
	for (size_t i = 0; i < reading->recording->source->streams.count; i++)
		inflater_free(reading->readers[i].inflater);
	free(reading->readers);
	VEC_FREE(&reading->turns);
	table_free(&reading->counters);
}

static struct loaded_chunk load_next_chunk(struct stream_reader *reader)
{
	HOLD_LOCK(&reader->lock);
	const struct stream *stream = reader->stream;
	const struct chunk *chunk = &stream->chunks.items[reader->next_chunk++];
	uint64_t position = stream_position(reader->index, chunk->offset);
	if (!stream->is_inflated) {
		struct window window = {0};
		struct span bytes = window_move(&window, file_part_slice(stream->data, chunk->offset, chunk->size));
		return (struct loaded_chunk){bytes, position, window};
	}
	if (!reader->inflater)
		reader->inflater = inflater_new(stream->data);
	uint8_t *bytes = memory_resize(NULL, chunk->size, 1);
	size_t size = inflater_read(reader->inflater, bytes, chunk->size);
	if (reader->next_chunk == stream->chunks.count) {
		inflater_free(reader->inflater);
		reader->inflater = NULL;
	}
	return (struct loaded_chunk){{bytes, size}, position};
}

static void unload_chunk(struct loaded_chunk *chunk)
{
	if (chunk->window.mapping.size)
		window_close(&chunk->window);
	else
		free((void *)chunk->bytes.bytes);
}

/* The chain ends with the marker and a cookie; the user's frames came later, in a record of their own. */
static void join_deferred_chain(const struct recording_source *source, struct sample *sample, word_list *joined)
{
	size_t kept = sample->callchain.count - 2, size;
	struct deferred_key key = {word_at(sample->callchain, kept + 1), sample->tid};
	const struct deferred_chain *deferred = table_find(&source->deferred, &key);
	if (!deferred) {
		key.tid = NO_TASK;
		deferred = table_find(&source->deferred, &key);
	}
	sample->callchain.count = kept;
	if (!deferred)
		return;
	const uint64_t *frames = interned_bytes(&source->chains, deferred->chain, &size);
	joined->count = 0;
	for (size_t i = 0; i < kept; i++)
		VEC_PUSH(joined, word_at(sample->callchain, i));
	if (!size || frames[0] != PERF_CONTEXT_USER)
		VEC_PUSH(joined, PERF_CONTEXT_USER);
	for (size_t i = 0; i < size / sizeof(*frames); i++)
		VEC_PUSH(joined, frames[i]);
	sample->callchain = (struct words){(const uint8_t *)joined->items, joined->count};
}

/* Each member of the group is sampled with what it has counted since the last sample. */
static bool deliver_counters(struct reading *reading, struct sample *sample, const struct counter_values *values)
{
	uint64_t tid = sample->event->attr.inherit ? sample->tid : 0;
	for (size_t i = 0; i < values->count; i++) {
		uint64_t value = word_at(values->words, i * values->stride);
		struct counter_key key = {word_at(values->words, i * values->stride + values->id_index), tid};
		sample->event = events_by_id(reading->recording, key.id);
		if (!sample->event)
			continue;
		struct counter *counter = table_add(&reading->counters, &key, NULL);
		/* A total that falls belongs to a new thread with an old id. */
		sample->period = value >= counter->value ? value - counter->value : value;
		counter->value = value;
		if (sample->period && !reading->visit(reading->context, sample, 0))
			return false;
	}
	return true;
}

/* False to stop. The scan has already reported the samples that are skipped here. */
static inline bool deliver(struct reading *reading, const struct record *record, uint64_t position,
                           struct delivery *delivery)
{
	const struct recording_source *source = reading->recording->source;
	const struct event *event = events_of_sample(reading->recording, record->body);
	if (!event)
		return true;
	const struct event_layout *layout = &source->layouts.items[event->index];
	struct sample *sample = &delivery->sample;
	struct counter_values counters = {0};
	if (event == delivery->parsed_event && layout->fixed_size && record->body.size >= layout->fixed_size)
		sample_parse_again(record, sample);
	else
		delivery->parsed_event = sample_parse(event, record, sample, &counters) ? event : NULL;
	if (!delivery->parsed_event)
		return true;
	sample->moment = (struct moment){source->is_timed ? sample->time : 0, position};
	if (sample->callchain.count >= 2 &&
	    word_at(sample->callchain, sample->callchain.count - 2) == CONTEXT_USER_DEFERRED)
		join_deferred_chain(source, sample, &delivery->joined_chain);
	return counters.count ? deliver_counters(reading, sample, &counters)
	                      : reading->visit(reading->context, sample, delivery->worker);
}

static inline bool next_sample(struct cursor *records, struct record *record, size_t *offset)
{
	do {
		*offset = cursor_position(records);
		if (record_next(records, record) != RECORD_IS_WHOLE)
			return false;
	} while (record->type != PERF_RECORD_SAMPLE);
	return true;
}

/* Its fields and the innermost frames of its stack copy arrive while this one is unwound. */
static void prefetch_next_sample(const struct cursor *records)
{
	enum { CACHE_LINE = 64, BYTES = 2048 };
	for (size_t offset = 0; offset < BYTES && offset < cursor_left(records); offset += CACHE_LINE)
		__builtin_prefetch(records->at + offset, 0, 2);
}

static void read_one_chunk(void *context, size_t turn, unsigned worker)
{
	struct reading *reading = context;
	if (reading->is_stopped)
		return;
	CLEANUP(unload_chunk)
	struct loaded_chunk chunk = load_next_chunk(&reading->readers[reading->turns.items[turn]]);
	CLEANUP(delivery_free) struct delivery delivery = {worker};
	struct cursor records = cursor_of(chunk.bytes);
	struct record record;
	if (reading->folders && !reading->folders[worker])
		reading->folders[worker] =
			folder_new(reading->recording, reading->changes, reading->visit, reading->context, worker);
	for (size_t offset; next_sample(&records, &record, &offset);) {
		if (delivery.sample.user_stack.size)
			prefetch_next_sample(&records);
		if (!deliver(reading, &record, chunk.position + offset, &delivery)) {
			reading->is_stopped = true;
			return;
		}
		if (reading->folders)
			folder_take(reading->folders[worker], &records, chunk.position);
	}
}

/* Neighbouring streams take turns, a worker's worth at a time, so that each worker can inflate one of its own. */
static void plan_turns(struct reading *reading, unsigned worker_count)
{
	const struct recording_source *source = reading->recording->source;
	size_t group_size = 2 * (size_t)worker_count;
	for (size_t first = 0; first < source->streams.count; first += group_size) {
		for (size_t round = 0, before = SIZE_MAX; before != reading->turns.count; round++) {
			before = reading->turns.count;
			for (size_t i = first; i < first + group_size && i < source->streams.count; i++)
				if (round < source->streams.items[i].chunks.count)
					VEC_PUSH(&reading->turns, (uint32_t)i);
		}
	}
}

void recording_read(const struct recording *recording, const struct workers *workers, const char *task,
                    sample_visitor *visit, void *context)
{
	if (recording->source->has_reads) {
		recording_read_in_order(recording, visit, context);
		return;
	}
	CLEANUP(reading_finish) struct reading reading = {recording, visit, context};
	reading_start(&reading);
	plan_turns(&reading, workers->count);
	workers_run(workers, task, reading.turns.count, read_one_chunk, &reading);
}

static void finish_folder(void *context, size_t index, unsigned worker)
{
	const struct reading *reading = context;
	(void)worker;
	if (reading->folders[index])
		folder_finish(reading->folders[index]);
}

static bool is_worth_folding(const struct recording *recording)
{
	/* Fewer samples hardly repeat, and take less time than a folder does to clear. */
	enum { LEAST_SAMPLES = 1 << 15 };
	bool has_fixed_size = false;
	VEC_EACH (layout, &recording->source->layouts)
		has_fixed_size |= layout->fixed_size != 0;
	return has_fixed_size && !recording->source->has_reads &&
	       recording->record_counts[PERF_RECORD_SAMPLE] >= LEAST_SAMPLES;
}

void recording_read_folded(const struct recording *recording, struct change_order changes,
                           const struct workers *workers, const char *task, sample_visitor *visit, void *context)
{
	if (!is_worth_folding(recording)) {
		recording_read(recording, workers, task, visit, context);
		return;
	}
	AUTO_FREE struct folder **folders = memory_zeroed(workers->count, sizeof(*folders));
	CLEANUP(reading_finish)
	struct reading reading = {recording, visit, context, .changes = changes, .folders = folders};
	reading_start(&reading);
	plan_turns(&reading, workers->count);
	workers_run(workers, task, reading.turns.count, read_one_chunk, &reading);
	workers_run(workers, NULL, workers->count, finish_folder, &reading);
}

struct waiting_sample {
	struct moment moment;
	struct record record;
	struct loaded_chunk *chunk;
};

/* A binary heap with the earliest on top. */
typedef VEC(struct waiting_sample) sample_queue;

static void queue_push(sample_queue *queue, struct waiting_sample sample)
{
	size_t at = queue->count;
	VEC_PUSH(queue, sample);
	for (; at && moment_before(sample.moment, queue->items[(at - 1) / 2].moment); at = (at - 1) / 2)
		queue->items[at] = queue->items[(at - 1) / 2];
	queue->items[at] = sample;
}

static struct waiting_sample queue_pop(sample_queue *queue)
{
	struct waiting_sample *items = queue->items, first = items[0], last = items[--queue->count];
	size_t at = 0;
	for (size_t child; (child = 2 * at + 1) < queue->count; at = child) {
		child += child + 1 < queue->count && moment_before(items[child + 1].moment, items[child].moment);
		if (!moment_before(items[child].moment, last.moment))
			break;
		items[at] = items[child];
	}
	items[at] = last;
	return first;
}

static void stop_waiting(struct loaded_chunk *chunk)
{
	if (--chunk->waiting)
		return;
	unload_chunk(chunk);
	free(chunk);
}

static uint64_t time_of_sample(const struct recording *recording, const struct record *record)
{
	const struct event *event = events_of_sample(recording, record->body);
	if (!event || !recording->source->is_timed)
		return 0;
	struct cursor fields = cursor_of(record->body);
	cursor_seek(&fields, recording->source->layouts.items[event->index].time_offset);
	return cursor_u64(&fields);
}

static void queue_next_chunk(const struct recording *recording, struct stream_reader *reader, sample_queue *queue)
{
	struct loaded_chunk *chunk = memory_zeroed(1, sizeof(*chunk));
	*chunk = load_next_chunk(reader);
	chunk->waiting = 1;
	struct cursor records = cursor_of(chunk->bytes);
	struct record record;
	for (size_t offset; next_sample(&records, &record, &offset); chunk->waiting++)
		queue_push(queue,
		           (struct waiting_sample){
				   {time_of_sample(recording, &record), chunk->position + offset}, record, chunk});
	stop_waiting(chunk);
}

/* The stream that may hold the earliest unread sample, and a moment that no unread sample precedes; or NULL. */
static struct stream_reader *earliest_reader(const struct reading *reading, struct moment *horizon)
{
	const struct recording_source *source = reading->recording->source;
	struct stream_reader *earliest = NULL;
	*horizon = (struct moment){UINT64_MAX, UINT64_MAX};
	for (struct stream_reader *reader = reading->readers; reader < reading->readers + source->streams.count;
	     reader++) {
		if (reader->next_chunk == reader->stream->chunks.count)
			continue;
		const struct chunk *chunk = &reader->stream->chunks.items[reader->next_chunk];
		struct moment moment = {source->is_timed ? chunk->earliest_time : 0,
		                        stream_position(reader->index, chunk->offset)};
		if (moment_before(moment, *horizon)) {
			*horizon = moment;
			earliest = reader;
		}
	}
	return earliest;
}

void recording_read_in_order(const struct recording *recording, sample_visitor *visit, void *context)
{
	CLEANUP(reading_finish) struct reading reading = {recording, visit, context};
	AUTO_VEC sample_queue queue = {0};
	CLEANUP(delivery_free) struct delivery delivery = {0};
	reading_start(&reading);
	for (bool goes_on = true; goes_on;) {
		struct moment horizon;
		struct stream_reader *reader = earliest_reader(&reading, &horizon);
		while (goes_on && queue.count && moment_before(queue.items->moment, horizon)) {
			struct waiting_sample next = queue_pop(&queue);
			goes_on = deliver(&reading, &next.record, next.moment.position, &delivery);
			stop_waiting(next.chunk);
		}
		goes_on = goes_on && reader;
		if (goes_on)
			queue_next_chunk(recording, reader, &queue);
	}
	VEC_EACH (left, &queue)
		stop_waiting(left->chunk);
}

struct event_counts {
	uint64_t *counts; /* A row for each worker. */
	size_t row_size;
};

static bool count_sample(void *context, const struct sample *sample, unsigned worker)
{
	struct event_counts *table = context;
	table->counts[worker * table->row_size + sample->event->index]++;
	return true;
}

uint64_t *recording_count_samples(const struct recording *recording, const struct workers *workers)
{
	/* The spare words keep the rows on cache lines of their own. */
	size_t row_size = recording->events.count + 16;
	struct event_counts table = {memory_zeroed(workers->count * row_size, sizeof(uint64_t)), row_size};
	recording_read(recording, workers, "Counting samples", count_sample, &table);
	for (size_t i = row_size; i < workers->count * row_size; i++)
		table.counts[i % row_size] += table.counts[i];
	return table.counts;
}
