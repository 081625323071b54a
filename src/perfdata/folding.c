#include "perfdata/folding.h"

#include <sys/param.h>

/* A large program has about ten thousand sampled addresses, and these sums still fit a core's own cache. */
enum { PAIR_BITS = 13, CACHE_LINE = 64 };

/* The stream of records pushes the rarer sums out of that cache. So many records take as long as fetching one. */
enum { RECORDS_AHEAD = 16 };

enum { WORD = sizeof(uint64_t), HEADER_SIZE = sizeof(struct perf_event_header) };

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
static __attribute__((noinline)) struct sum *find_further(const struct folder *folder, struct sum *pair, uint64_t ip,
                                                          uint64_t task, uint16_t kind)
{
	struct sum empty = {ip, task, 0, folder->epoch.version, kind};
	if (!has_room_for(&pair[1], ip, task, empty.version, kind)) {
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

static inline uint64_t word_in(const uint8_t *record, size_t offset)
{
	return word_at((struct words){record + offset}, 0);
}

static inline struct sum *pair_of(struct sum *sums, uint64_t ip, uint64_t salt)
{
	return &sums[2 * ((ip + salt) * 0x9e3779b97f4a7c15 >> (64 - PAIR_BITS))];
}

/* Takes the first record, which must be whole, and those after it that share its header, id, task and epoch. Returns
 * their end. Without ids, the header stands in for one. */
static const uint8_t *take_run(struct folder *folder, const struct event *event, const struct record *first,
                               const uint8_t *end, uint64_t position)
{
	const struct recording_source *source = folder->recording->source;
	const struct event_layout *layout = &source->layouts.items[event->index];
	const size_t size = HEADER_SIZE + layout->fixed_size, ip_at = HEADER_SIZE + layout->ip_offset;
	const size_t time_at = HEADER_SIZE + layout->time_offset, period_at = HEADER_SIZE + layout->period_offset;
	const size_t id_at = source->needs_ids ? HEADER_SIZE + source->layouts.items->id_offset : 0;
	const uint8_t *at = first->body.bytes - HEADER_SIZE;
	struct moment moment = {source->is_timed ? word_in(at, time_at) : 0, position};
	if (!epoch_holds(&folder->epoch, moment))
		folder->epoch = epoch_at(folder->changes, moment);
	const struct epoch epoch = folder->epoch;
	const uint64_t header = word_in(at, 0), task = word_in(at, ip_at + WORD), id = word_in(at, id_at);
	const uint16_t kind = kind_of(event, first->misc);
	const uint64_t salt = (task >> 32 << 20) + ((uint64_t)kind << 44);
	const uint64_t fixed_period =
		event->attr.sample_type & PERF_SAMPLE_PERIOD ? 0 : MAX(event->attr.sample_period, 1);
	struct sum *sums = folder->sums;
	const bool is_timed = source->is_timed;
	for (;;) {
		prefetch_small_records(at);
		if ((size_t)(end - at) >= (RECORDS_AHEAD + 1) * size)
			__builtin_prefetch(pair_of(sums, word_in(at + RECORDS_AHEAD * size, ip_at), salt), 1);
		uint64_t ip = word_in(at, ip_at);
		struct sum *sum = pair_of(sums, ip, salt);
		if (__builtin_expect(!has_room_for(sum, ip, task, epoch.version, kind), 0))
			sum = find_further(folder, sum, ip, task, kind);
		sum->count++;
		sum->period += fixed_period ?: word_in(at, period_at);
		at += size;
		position += size;
		if ((size_t)(end - at) < size ||
		    ((word_in(at, 0) ^ header) | (word_in(at, ip_at + WORD) ^ task) | (word_in(at, id_at) ^ id)) ||
		    !epoch_holds(&epoch, (struct moment){is_timed ? word_in(at, time_at) : 0, position}))
			return at;
	}
}

static bool can_fold(const struct recording *recording, const struct event *event, const struct record *record)
{
	const uint64_t needed = PERF_SAMPLE_IP | PERF_SAMPLE_TID;
	const struct recording_source *source = recording->source;
	if (source->needs_ids && source->layouts.items->id_offset + WORD > record->body.size)
		return false;
	return event && event->index < KIND_EVENT_LIMIT && (event->attr.sample_type & needed) == needed &&
	       record->body.size && record->body.size == source->layouts.items[event->index].fixed_size;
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
		records->at = take_run(folder, event, &record, records->end, position + cursor_position(records));
	}
}

void folder_finish(struct folder *folder)
{
	for (size_t i = 0; i < 2 << PAIR_BITS; i++)
		visit_sum(folder, &folder->sums[i]);
	free(folder);
}
