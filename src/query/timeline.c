#include "query/timeline.h"

#include "base/clock.h"
#include "base/table.h"
#include "query/type_names.h"

#include <sys/param.h>

/* The types, or the functions, of one event's tallies. */
struct grouping {
	uint32_t *of_tally; /* Counted from 1; 0 for none. */
	VEC(const struct tally *) examples;
	struct table keys;
	uint32_t *samples; /* For each step, and in that for each group. */
};

static void grouping_free(struct grouping *grouping)
{
	free(grouping->of_tally);
	free(grouping->samples);
	VEC_FREE(&grouping->examples);
	table_free(&grouping->keys);
}

static uint32_t group_of(struct grouping *grouping, uint64_t key, const struct tally *tally)
{
	size_t index = table_index(&grouping->keys, table_add(&grouping->keys, &key, NULL));
	if (index == grouping->examples.count)
		VEC_PUSH(&grouping->examples, tally);
	return (uint32_t)index + 1;
}

static void group_tallies(const struct slice *slice, struct grouping *types, struct grouping *functions)
{
	const struct profile *profile = slice->profile;
	uint32_t last_site = NO_ID, type = 0, function = 0;
	VEC_EACH (tally, &profile->tallies) {
		size_t index = (size_t)(tally - profile->tallies.items);
		if (&profile->events.items[tally->event] != slice->event || !slice->selected->passes[index])
			continue;
		if (tally->site != last_site) {
			struct place place = place_of_tally(slice->selected, tally);
			const struct attribution *attribution = place_attribution(&place);
			type = attribution_is_typed(attribution)
			               ? group_of(types, attribution_type_key(attribution), tally)
			               : 0;
			function = group_of(functions, place.location->function, tally);
			last_site = tally->site;
		}
		types->of_tally[index] = type;
		functions->of_tally[index] = function;
	}
}

/* Group 0 is left out. */
static const struct tally *busiest(const struct grouping *grouping, size_t step, uint64_t *samples)
{
	const uint32_t *counts = &grouping->samples[step * (grouping->examples.count + 1)];
	size_t best = 0;
	for (size_t group = 1; group <= grouping->examples.count; group++)
		best = counts[group] > (best ? counts[best] : 0) ? group : best;
	*samples = best ? counts[best] : 0;
	return best ? grouping->examples.items[best - 1] : NULL;
}

size_t timeline_step_of(const struct profile *profile, const struct logged_sample *sample, size_t step_count)
{
	const struct profile_input *input = &profile->inputs.items[sample->input];
	if (sample->time <= input->first_time || input->last_time <= input->first_time)
		return 0;
	double share = (double)(sample->time - input->first_time) / (double)(input->last_time - input->first_time);
	return share < 1 ? (size_t)(share * (double)step_count) : step_count - 1;
}

struct time_range timeline_range(size_t first, size_t last, size_t step_count)
{
	return (struct time_range){.is_share = true,
	                           .from = (double)first / (double)step_count,
	                           .to = (double)(last + 1) / (double)step_count};
}

struct timeline timeline_build(const struct slice *slice, size_t step_count)
{
	const struct profile *profile = slice->profile;
	struct timeline timeline = {0};
	CLEANUP(grouping_free)
	struct grouping types = {.keys = {sizeof(uint64_t), sizeof(uint64_t)}}, functions = types;
	types.of_tally = memory_zeroed(profile->tallies.count, sizeof(uint32_t));
	functions.of_tally = memory_zeroed(profile->tallies.count, sizeof(uint32_t));
	group_tallies(slice, &types, &functions);
	size_t type_count = types.examples.count + 1, function_count = functions.examples.count + 1;
	types.samples = memory_zeroed(step_count * type_count, sizeof(uint32_t));
	functions.samples = memory_zeroed(step_count * function_count, sizeof(uint32_t));
	while (timeline.steps.count < step_count)
		VEC_PUSH(&timeline.steps, (struct timeline_step){0});
	VEC_EACH (sample, &profile->log) {
		uint32_t function = functions.of_tally[sample->tally];
		if (!function)
			continue;
		size_t step = timeline_step_of(profile, sample, step_count);
		timeline.steps.items[step].samples++;
		types.samples[step * type_count + types.of_tally[sample->tally]]++;
		functions.samples[step * function_count + function]++;
	}
	for (size_t i = 0; i < step_count; i++) {
		struct timeline_step *step = &timeline.steps.items[i];
		step->top_function = busiest(&functions, i, &step->top_type_samples);
		step->top_type = busiest(&types, i, &step->top_type_samples);
		step->samples <<= profile->log_thinning;
		step->top_type_samples <<= profile->log_thinning;
		timeline.most_samples = MAX(timeline.most_samples, step->samples);
	}
	VEC_EACH (input, &profile->inputs)
		timeline.seconds = MAX(timeline.seconds, seconds_of(input->last_time - input->first_time));
	return timeline;
}

void timeline_free(struct timeline *timeline)
{
	VEC_FREE(&timeline->steps);
}
