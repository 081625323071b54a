#include "profile/profile.h"

#include "base/intern.h"
#include "ingest/counting.h"
#include "ingest/site_index.h"
#include "ingest/stack_leaves.h"
#include "typeflow/typeflow.h"
#include "unwind/unwind.h"

#include <inttypes.h>

enum { USUAL_CACHE_LINE_SIZE = 64 };

/* The nth event of a name in one recording is the nth of that name in another. */
struct event_naming {
	struct interner names;
	struct table events; /* Of struct event_name, in the order of profile->events. */
};

struct event_name {
	uint32_t name, occurrence;
};

static void event_naming_free(struct event_naming *naming)
{
	interner_free(&naming->names);
	table_free(&naming->events);
}

static void merge_events(struct profile *profile, struct profile_input *input, struct event_naming *naming)
{
	const struct recording *recording = input->recording;
	AUTO_FREE uint32_t *occurrences =
		memory_zeroed(interner_count(&naming->names) + recording->events.count, sizeof(uint32_t));
	input->events = memory_zeroed(recording->events.count, sizeof(*input->events));
	VEC_EACH (event, &recording->events) {
		uint32_t name = intern_bytes(&naming->names, event->name, strlen(event->name));
		bool added;
		const void *entry = table_add(&naming->events, &(struct event_name){name, occurrences[name]++}, &added);
		if (added)
			VEC_PUSH(&profile->events,
			         (struct profile_event){event->name, event,
			                                .period_is_nanoseconds = event_is_timer(&event->attr)});
		input->events[event->index] = (uint32_t)table_index(&naming->events, entry);
		profile->events.items[input->events[event->index]].lost += event->lost;
	}
}

static void mention_what_is_missing(const struct recording *recording, struct notices *notices)
{
	uint64_t samples = recording->record_counts[PERF_RECORD_SAMPLE];
	if (recording->lost)
		notices_add(
			notices, NOTICE_WARNING,
			"%s: %" PRIu64
			" samples were lost while recording (%.1f%%); record at a lower rate, or with larger buffers",
			recording->path, recording->lost,
			100.0 * (double)recording->lost / ((double)recording->lost + (double)samples));
	if (recording->record_counts[RECORD_AUXTRACE])
		notices_add(notices, NOTICE_NOTE,
		            "%s: holds a hardware trace, which is not decoded; 'perf inject --itrace' turns it into "
		            "samples",
		            recording->path);
}

static struct error *open_inputs(struct profile *profile, const struct profile_options *options)
{
	CLEANUP(event_naming_free)
	struct event_naming naming = {.events = {sizeof(struct event_name), sizeof(struct event_name)}};
	for (size_t i = 0; i < options->input_count; i++) {
		struct profile_input input = {0};
		TRY(recording_open(options->inputs[i], options->workers, options->notices, &input.recording));
		input.machine = machine_new(input.recording, profile->images);
		merge_events(profile, &input, &naming);
		VEC_PUSH(&profile->inputs, input);
		mention_what_is_missing(input.recording, options->notices);
		if (profile->wants.types && input.recording->arch == ARCH_OTHER)
			notices_add(options->notices, NOTICE_WARNING,
			            "%s: types are not supported on %s, only on x86-64 and arm64; symbols and recorded "
			            "call chains still work",
			            input.recording->path,
			            input.recording->arch_name ? input.recording->arch_name : "its architecture");
		if (input.recording->cache_line_size)
			profile->cache_line_size = input.recording->cache_line_size;
	}
	return image_set_check_named_files(profile->images);
}

static bool has_stacks(const struct profile *profile)
{
	VEC_EACH (input, &profile->inputs) {
		VEC_EACH (event, &input->recording->events) {
			if (event_has_stacks(event))
				return true;
		}
	}
	return false;
}

struct error *profile_load(const struct profile_options *options, struct profile **result)
{
	AUTO_PROFILE struct profile *profile = memory_zeroed(1, sizeof(*profile));
	profile->wants = options->wants;
	profile->wants.types |= profile->wants.explanations || profile->wants.owners;
	profile->wants.instructions |= profile->wants.types;
	profile->wants.commands |= profile->wants.threads;
	profile->keep_skid = options->keep_skid;
	profile->notices = options->notices;
	profile->cache_line_size = USUAL_CACHE_LINE_SIZE;
	struct image_search search = *options->search;
	search.wants_types = profile->wants.types;
	profile->images = image_set_new(&search, options->notices);
	profile->typeflow = profile->wants.types ? typeflow_new() : NULL;
	profile->index = site_index_new(options->workers->count);
	*result = NULL;
	TRY(open_inputs(profile, options));
	profile->wants.stacks = profile->wants.stacks && has_stacks(profile);
	count_samples(profile, options->workers);
	if (profile->wants.stacks && profile->wants.instructions)
		stacks_start_at_sites(profile, options->workers);
	*result = profile;
	profile = NULL;
	return NULL;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	stacks_free(&profile->stacks);
	site_index_free(profile->index);
	if (profile->typeflow)
		typeflow_free(profile->typeflow);
	VEC_EACH (input, &profile->inputs) {
		machine_free(input->machine);
		recording_close(input->recording);
		free(input->events);
	}
	image_set_free(profile->images);
	VEC_FREE(&profile->inputs);
	VEC_FREE(&profile->events);
	VEC_FREE(&profile->threads);
	VEC_FREE(&profile->sites);
	VEC_FREE(&profile->tallies);
	free(profile);
}
