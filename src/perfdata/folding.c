#include "perfdata/folding.h"

#include <sys/param.h>

/* A large program has about ten thousand sampled addresses, and these sums still fit a core's own cache. */
enum { PAIR_BITS = 13, CACHE_LINE = 64 };

/* The stream of records pushes the rarer sums out of that cache. So many records take as long as fetching one. */
enum { RECORDS_AHEAD = 16 };

struct sum {
	uint64_t ip, task, period;
	uint32_t version;
	uint16_t kind; /* See kind_of(). */
	uint16_t count;
};

enum { KIND_IS_EXACT = PERF_RECORD_MISC_CPUMODE_MASK + 1, KIND_EVENT_SHIFT = 4, KIND_EVENT_LIMIT = 1 << 12 };

struct folder {
	const struct recording *recording;
	struct change_order changes;
	sample_visitor *visit;
	void *context;
	unsigned worker;
	struct epoch epoch;
	struct sum *sums; /* In pairs, each on one cache line of `memory`. */
	char memory[(2 << PAIR_BITS) * sizeof(struct sum) + CACHE_LINE];
};

struct folder *folder_new(const struct recording *recording, struct change_order changes, sample_visitor *visit,
                          void *context, unsigned worker)
{
	struct folder *folder = memory_resize(NULL, 1, sizeof(*folder));
	*folder = (struct folder){recording, changes, visit, context, worker};
	folder->sums = (struct sum *)(folder->memory + -(uintptr_t)folder->memory % CACHE_LINE);
	return folder;
}

static uint16_t kind_of(const struct event *event, uint16_t misc)
{
	return (uint16_t)(event->index << KIND_EVENT_SHIFT | (misc & PERF_RECORD_MISC_EXACT_IP ? KIND_IS_EXACT : 0) |
	                  (misc & PERF_RECORD_MISC_CPUMODE_MASK));
}

static void visit_sum(const struct folder *folder, const struct sum *sum)
{
	if (!sum->count)
		return;
	const struct event *event = &folder->recording->events.items[sum->kind >> KIND_EVENT_SHIFT];
	struct sample sample = {
		.event = event,
		.moment = epoch_numbered(folder->changes, sum->version).from,
		.ip = {sum->ip},
		.period = sum->period,
		.pid = (uint32_t)sum->task,
		.tid = (uint32_t)(sum->task >> 32),
		.cpu = NO_CPU,
		.mode = sum->kind & PERF_RECORD_MISC_CPUMODE_MASK,
		.is_precise = (sum->kind & KIND_IS_EXACT) || event->sampler == SAMPLER_IN_PLACE,
		.alike = sum->count - 1U,
	};
	folder->visit(folder->context, &sample, folder->worker);
}

static inline bool has_room_for(const struct sum *sum, uint64_t ip, uint64_t task, uint32_t version, uint16_t kind)
{
	return sum->ip == ip && sum->task == task && sum->version == version && sum->kind == kind &&
	       sum->count < UINT16_MAX;
}

/* A new sum starts in the pair's second place, and moves up once it is the larger, or the first is out of date. */
static __attribute__((noinline)) struct sum *find_further(const struct folder *folder, struct sum *pair,
                                                          struct sum empty)
{
	if (!has_room_for(&pair[1], empty.ip, empty.task, empty.version, empty.kind)) {
		visit_sum(folder, &pair[1]);
		pair[1] = empty;
	}
	if (pair[1].count < pair->count && pair->count < UINT16_MAX && pair->version >= empty.version)
		return &pair[1];
	struct sum risen = pair[1];
	pair[1] = pair[0];
	pair[0] = risen;
	return pair;
}

static inline uint64_t word_after_header(const uint8_t *record, size_t offset)
{
	return word_at((struct words){record + sizeof(struct perf_event_header) + offset}, 0);
}

static inline struct sum *pair_of(struct sum *sums, const uint8_t *record, size_t ip_offset, uint32_t event)
{
	uint64_t ip = word_after_header(record, ip_offset),
		 tid = word_after_header(record, ip_offset + sizeof(ip)) >> 32;
	return &sums[2 * ((ip + (tid << 20) + ((uint64_t)event << 48)) * 0x9e3779b97f4a7c15 >> (64 - PAIR_BITS))];
}

/* Takes the records from `at` on that have the first one's type, size and event. Returns their end. */
static const uint8_t *take_run(struct folder *folder, const struct event *event, const uint8_t *at, const uint8_t *end,
                               uint64_t position)
{
	const struct recording *recording = folder->recording;
	const struct event_layout layout = recording->source->layouts.items[event->index];
	const bool is_timed = recording->source->is_timed, needs_ids = recording->source->needs_ids;
	const size_t size = sizeof(struct perf_event_header) + layout.fixed_size;
	const uint64_t fixed_period =
		event->attr.sample_type & PERF_SAMPLE_PERIOD ? 0 : MAX(event->attr.sample_period, 1);
	struct sum *sums = folder->sums;
	struct epoch epoch = folder->epoch;
	for (; (size_t)(end - at) >= size; at += size, position += size) {
		struct perf_event_header header;
		memcpy(&header, at, sizeof(header));
		if (header.type != PERF_RECORD_SAMPLE || header.size != size ||
		    (needs_ids &&
		     events_of_sample_by_id(recording, (struct span){at + sizeof(header), layout.fixed_size}) != event))
			break;
		prefetch_small_records(at);
		if ((size_t)(end - at) >= (RECORDS_AHEAD + 1) * size)
			__builtin_prefetch(pair_of(sums, at + RECORDS_AHEAD * size, layout.ip_offset, event->index), 1);
		struct moment moment = {is_timed ? word_after_header(at, layout.time_offset) : 0, position};
		if (!epoch_holds(&epoch, moment))
			epoch = folder->epoch = epoch_at(folder->changes, moment);
		uint64_t ip = word_after_header(at, layout.ip_offset);
		uint64_t task = word_after_header(at, layout.ip_offset + sizeof(ip));
		uint16_t kind = kind_of(event, header.misc);
		struct sum *sum = pair_of(sums, at, layout.ip_offset, event->index);
		if (!has_room_for(sum, ip, task, epoch.version, kind))
			sum = find_further(folder, sum, (struct sum){ip, task, 0, epoch.version, kind});
		sum->count++;
		sum->period += fixed_period ?: word_after_header(at, layout.period_offset);
	}
	return at;
}

static bool can_fold(const struct recording *recording, const struct event *event, const struct record *record)
{
	const uint64_t needed = PERF_SAMPLE_IP | PERF_SAMPLE_TID;
	return event && event->index < KIND_EVENT_LIMIT && (event->attr.sample_type & needed) == needed &&
	       record->body.size && record->body.size == recording->source->layouts.items[event->index].fixed_size;
}

void folder_take(struct folder *folder, struct cursor *records, uint64_t position)
{
	for (;;) {
		struct cursor trial = *records;
		struct record record;
		if (record_next(&trial, &record) != RECORD_IS_WHOLE || record.type != PERF_RECORD_SAMPLE)
			return;
		const struct event *event = events_of_sample(folder->recording, record.body);
		if (!can_fold(folder->recording, event, &record))
			return;
		const uint8_t *end =
			take_run(folder, event, records->at, records->end, position + cursor_position(records));
		/* Only a file that is being overwritten can disagree with the trial. */
		if (end == records->at)
			return;
		records->at = end;
	}
}

void folder_finish(struct folder *folder)
{
	for (size_t i = 0; i < 2 << PAIR_BITS; i++)
		visit_sum(folder, &folder->sums[i]);
	free(folder);
}
