/* A recording's events: their attributes, their names, and which one a record belongs to. */
#include "perfdata/source.h"

#include <inttypes.h>
#include <sys/param.h>

enum { EVENT_LIMIT = 1 << 16, ID_LIMIT = 1 << 24 };

enum {
	FIELDS_BEFORE_TIME = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID,
	FIELDS_BEFORE_ID = FIELDS_BEFORE_TIME | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR,
	FIELDS_BEFORE_PERIOD = FIELDS_BEFORE_ID | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU,
	FIELDS_OF_ONE_WORD = FIELDS_BEFORE_PERIOD | PERF_SAMPLE_PERIOD,
	FIELDS_AFTER_TRAILER_ID = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU,
	FIELDS_OF_TRAILER =
		PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | FIELDS_AFTER_TRAILER_ID | PERF_SAMPLE_IDENTIFIER,
};

static uint32_t size_of_fields(uint64_t fields)
{
	return (uint32_t)__builtin_popcountll(fields) * (uint32_t)sizeof(uint64_t);
}

static void add_ids(struct recording_source *source, struct span ids, uint32_t event)
{
	struct words words = {ids.bytes, ids.size / sizeof(uint64_t)};
	for (size_t i = 0; i < words.count; i++) {
		uint64_t id = word_at(words, i);
		struct event_id *entry = table_add(&source->ids, &id, NULL);
		entry->event = event;
		source->recent_ids[id % RECENT_ID_COUNT] = *entry;
	}
}

struct error *events_add(struct recording *recording, struct span attr, struct span ids)
{
	struct recording_source *source = recording->source;
	if (attr.size < PERF_ATTR_SIZE_VER0)
		return error_new("%s: an event's description has only %zu bytes", recording->path, attr.size);
	source->id_count += ids.size / sizeof(uint64_t);
	if (recording->events.count == EVENT_LIMIT || source->id_count > ID_LIMIT)
		return error_new("%s: has more than the limit of %d events or %d event ids", recording->path,
		                 EVENT_LIMIT, ID_LIMIT);
	struct event event = {.index = (uint32_t)recording->events.count};
	memcpy(&event.attr, attr.bytes, MIN(attr.size, sizeof(event.attr)));
	uint64_t type = event.attr.sample_type;
	struct event_layout layout = {
		.fixed_size = type & ~(uint64_t)FIELDS_OF_ONE_WORD ? 0 : size_of_fields(type),
		.time_offset = size_of_fields(type & FIELDS_BEFORE_TIME),
		.id_offset = type & PERF_SAMPLE_IDENTIFIER ? 0 : size_of_fields(type & FIELDS_BEFORE_ID),
		.ip_offset = size_of_fields(type & PERF_SAMPLE_IDENTIFIER),
		.period_offset = size_of_fields(type & FIELDS_BEFORE_PERIOD),
	};
	VEC_PUSH(&recording->events, event);
	VEC_PUSH(&source->layouts, layout);
	source->needs_ids =
		event.index && (recording->events.items->attr.sample_type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID));
	source->is_timed &= event.attr.sample_id_all && (type & PERF_SAMPLE_TIME);
	source->has_reads |= !!(type & PERF_SAMPLE_READ);
	add_ids(source, ids, event.index);
	return NULL;
}

struct event *events_by_id(const struct recording *recording, uint64_t id)
{
	/* Records that perf makes up have the id 0. */
	const struct event_id *entry = &recording->source->recent_ids[id % RECENT_ID_COUNT];
	if (!id)
		return recording->events.items;
	if (entry->id != id)
		entry = table_find(&recording->source->ids, &id);
	return entry ? &recording->events.items[entry->event] : NULL;
}

static uint64_t word_in(struct span body, uint64_t position)
{
	struct cursor fields = cursor_of(body);
	cursor_seek(&fields, position);
	return cursor_u64(&fields);
}

/* Every event of a recording has its id in the same place, so the first one says where. */
struct event *events_of_sample_by_id(const struct recording *recording, struct span body)
{

	return events_by_id(recording, word_in(body, recording->source->layouts.items->id_offset));
}

static const struct event *event_of_trailer(const struct recording *recording, struct span body)
{
	const struct event *first = recording->events.items;
	if (!recording->source->needs_ids || !first->attr.sample_id_all)
		return first;
	uint64_t type = first->attr.sample_type;
	uint64_t after = type & PERF_SAMPLE_IDENTIFIER ? 0 : size_of_fields(type & FIELDS_AFTER_TRAILER_ID);
	const struct event *event = events_by_id(recording, word_in(body, body.size - after - sizeof(uint64_t)));
	return event ? event : first;
}

struct record_trailer events_read_trailer(const struct recording *recording, struct span body)
{
	struct record_trailer trailer = {event_of_trailer(recording, body), 0, NO_TASK, NO_CPU};
	if (!trailer.event || !trailer.event->attr.sample_id_all)
		return trailer;
	uint64_t type = trailer.event->attr.sample_type;
	struct cursor fields = cursor_of(body);
	cursor_seek(&fields, body.size - size_of_fields(type & FIELDS_OF_TRAILER));
	if (type & PERF_SAMPLE_TID)
		trailer.tid = (uint32_t)(cursor_u64(&fields) >> 32);
	if (type & PERF_SAMPLE_TIME)
		trailer.time = cursor_u64(&fields);
	if (trailer.time == UINT64_MAX)
		trailer.time = 0;
	cursor_take(&fields, size_of_fields(type & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
	if (type & PERF_SAMPLE_CPU)
		trailer.cpu = cursor_u32(&fields);
	return trailer;
}

static const char *cache_event_name(struct arena *arena, uint64_t config)
{
	static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"};
	static const char *const operations[][2] = {
		{"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}};
	uint8_t cache = (uint8_t)config, operation = (uint8_t)(config >> 8), result = (uint8_t)(config >> 16);
	if (cache >= COUNT_OF(caches) || operation >= COUNT_OF(operations) || result > 1)
		return "unknown-cache";
	return arena_format(arena, "%s-%s", caches[cache], operations[operation][result]);
}

static const char *plain_name(struct arena *arena, const struct perf_event_attr *attr)
{
	static const char *const hardware[] = {
		"cycles",        "instructions", "cache-references",        "cache-misses",           "branches",
		"branch-misses", "bus-cycles",   "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles"};
	static const char *const software[] = {"cpu-clock",        "task-clock",   "page-faults",  "context-switches",
	                                       "cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
	                                       "emulation-faults", "dummy"};
	/* On a hybrid machine the high half names the PMU. */
	uint32_t config = (uint32_t)attr->config;
	switch (attr->type) {
	case PERF_TYPE_HARDWARE:
		return config < COUNT_OF(hardware) ? hardware[config] : "unknown-hardware";
	case PERF_TYPE_SOFTWARE:
		return config < COUNT_OF(software) ? software[config] : "unknown-software";
	case PERF_TYPE_HW_CACHE:
		return cache_event_name(arena, config);
	case PERF_TYPE_TRACEPOINT:
		return arena_format(arena, "tracepoint %" PRIu64, (uint64_t)attr->config);
	case PERF_TYPE_RAW:
		return arena_format(arena, "raw %#" PRIx64, (uint64_t)attr->config);
	default:
		return arena_format(arena, "type %u config %#" PRIx64, attr->type, (uint64_t)attr->config);
	}
}

/* perf's modifiers name what is included, and only where that is not the default. */
static const char *full_name(struct arena *arena, const struct perf_event_attr *attr)
{
	bool by_mode = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
	bool by_machine = attr->exclude_host || attr->exclude_guest == (by_mode || attr->precise_ip);
	const char *modifiers =
		arena_format(arena, "%s%s%s%.*s%s%s", by_mode && !attr->exclude_kernel ? "k" : "",
	                     by_mode && !attr->exclude_user ? "u" : "", by_mode && !attr->exclude_hv ? "h" : "",
	                     (int)attr->precise_ip, "ppp", by_machine && !attr->exclude_host ? "H" : "",
	                     by_machine && !attr->exclude_guest ? "G" : "");
	return arena_format(arena, "%s%s%s", plain_name(arena, attr), *modifiers ? ":" : "", modifiers);
}

void events_finish(struct recording *recording)
{
	VEC_EACH (event, &recording->events) {
		if (!event->name || !*event->name)
			event->name = full_name(&recording->source->arena, &event->attr);
		event->sampler = sampler_of(recording, event);
	}
}
