#include "ingest/ingest.h"

#include "ingest/counting.h"
#include "ingest/heap_hits.h"
#include "ingest/site_index.h"
#include "typeflow/typeflow.h"
#include "unwind/unwind.h"

#include <inttypes.h>
#include <sys/param.h>

struct event_key {
	uint32_t name, occurrence;
};

struct ingest *ingest_new(const struct ingest_options *options)
{
	struct ingest *ingest = memory_zeroed(1, sizeof(*ingest));
	*ingest = (struct ingest){
		.wants = wants_implied(options->wants),
		.filter = options->filter,
		.keep_skid = options->keep_skid,
		.workers = options->workers,
		.locations = TABLE_OF(struct live_location, key),
		.index = site_index_new(options->workers->count),
		.notices = notices_new(),
		.user_notices = options->notices,
		.event_keys = {sizeof(struct event_key), sizeof(struct event_key)},
	};
	struct image_search search = *options->search;
	search.wants_types = ingest->wants.types;
	ingest->images = image_set_new(&search, ingest->notices);
	ingest->typeflow = ingest->wants.types ? typeflow_new() : NULL;
	return ingest;
}

/* Intel's mem-loads needs mem-loads-aux to lead its group; perf's dummy event only carries mappings. */
static bool is_helper(const struct event *event)
{
	enum { MEM_LOADS_AUX = 0x8203 };
	const struct perf_event_attr *attr = &event->attr;
	if (attr->type == PERF_TYPE_SOFTWARE)
		return attr->config == PERF_COUNT_SW_DUMMY;
	return strstr(event->name, "mem-loads-aux") || (attr->type >= PERF_TYPE_RAW && attr->config == MEM_LOADS_AUX);
}

static void merge_events(struct ingest *ingest, struct ingest_input *input)
{
	const struct recording *recording = input->recording;
	AUTO_FREE uint32_t *occurrences =
		memory_zeroed(interner_count(&ingest->event_names) + recording->events.count, sizeof(uint32_t));
	input->events = memory_zeroed(recording->events.count, sizeof(*input->events));
	VEC_EACH (event, &recording->events) {
		uint32_t name = intern_bytes(&ingest->event_names, event->name, strlen(event->name));
		struct event_key key = {name, occurrences[name]++};
		size_t index = table_index(&ingest->event_keys, table_add(&ingest->event_keys, &key, NULL));
		if (index == ingest->events.count)
			VEC_PUSH(&ingest->events,
			         (struct ingest_event){{event->name, key.occurrence, input->order, event->index,
			                                event_is_timer(&event->attr), is_helper(event)},
			                               event});
		struct profile_event *row = &ingest->events.items[index].row;
		row->lost += event->lost;
		row->position = row->order == input->order ? MIN(row->position, event->index) : row->position;
		input->events[event->index] = (uint32_t)index;
	}
}

static void mention_what_is_missing(const struct ingest *ingest, const struct recording *recording)
{
	uint64_t samples = recording->record_counts[PERF_RECORD_SAMPLE];
	if (recording->lost)
		notices_add(
			ingest->notices, NOTICE_WARNING,
			"%s: %" PRIu64
			" samples were lost while recording (%.1f%%); record at a lower rate, or with larger buffers",
			recording->path, recording->lost,
			100.0 * (double)recording->lost / ((double)recording->lost + (double)samples));
	if (recording->record_counts[RECORD_AUXTRACE])
		notices_add(ingest->notices, NOTICE_NOTE,
		            "%s: holds a hardware trace, which is not decoded; 'perf inject --itrace' turns it into "
		            "samples",
		            recording->path);
	if (ingest->wants.types && recording->arch == ARCH_OTHER)
		notices_add(ingest->notices, NOTICE_WARNING,
		            "%s: types are not supported on %s, only on x86-64 and arm64; symbols and recorded "
		            "call chains still work",
		            recording->path, recording->arch_name ? recording->arch_name : "its architecture");
}

struct error *ingest_open(struct ingest *ingest, const char *path, uint32_t order)
{
	struct ingest_input input = {.order = order};
	TRY(recording_open(path, ingest->workers, ingest->notices, &input.recording));
	input.machine = machine_new(input.recording, ingest->images);
	merge_events(ingest, &input);
	VEC_PUSH(&ingest->inputs, input);
	mention_what_is_missing(ingest, input.recording);
	uint64_t sample_types = 0;
	VEC_EACH (event, &input.recording->events)
		sample_types |= event->attr.sample_type;
	return filter_check_recording(&ingest->filter, input.recording->path, sample_types);
}

static bool has_stacks(const struct ingest *ingest)
{
	VEC_EACH (input, &ingest->inputs)
		VEC_EACH (event, &input->recording->events)
			if (event_has_stacks(event))
				return true;
	return false;
}

struct error *ingest_count(struct ingest *ingest)
{
	TRY(image_set_check_named_files(ingest->images));
	ingest->wants.stacks = ingest->wants.stacks && has_stacks(ingest);
	count_samples(ingest);
	return NULL;
}

void ingest_free(struct ingest *ingest)
{
	if (!ingest)
		return;
	ingest_heap_free(ingest->heap);
	site_index_free(ingest->index);
	if (ingest->typeflow)
		typeflow_free(ingest->typeflow);
	VEC_EACH (input, &ingest->inputs) {
		machine_free(input->machine);
		recording_close(input->recording);
		free(input->events);
	}
	image_set_free(ingest->images);
	notices_drain(ingest->notices, notices_take, ingest->user_notices);
	notices_free(ingest->notices);
	VEC_FREE(&ingest->inputs);
	VEC_FREE(&ingest->events);
	VEC_FREE(&ingest->threads);
	VEC_FREE(&ingest->sites);
	VEC_FREE(&ingest->tallies);
	VEC_FREE(&ingest->stacks);
	VEC_FREE(&ingest->log);
	table_free(&ingest->locations);
	table_free(&ingest->event_keys);
	interner_free(&ingest->event_names);
	arena_free(&ingest->arena);
	free(ingest);
}
