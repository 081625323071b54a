/* What the selected samples did in each stretch of their recordings' time: enough to see a program's phases. */
#pragma once
#include "query/selection.h"

struct timeline_step {
	uint64_t samples;
	/* A tally of the type, and one of the function, that have the most samples here; NULL without any. */
	const struct tally *top_type, *top_function;
	uint64_t top_type_samples;
};

struct timeline {
	VEC(struct timeline_step) steps; /* Of equal shares of each recording. */
	uint64_t most_samples;
	double seconds; /* Of the longest recording. */
};

#define AUTO_TIMELINE CLEANUP(timeline_free)

/* For a profile with types and times. It covers all of the time, whichever the selection chooses. */
struct timeline timeline_build(const struct slice *slice, size_t step_count);
void timeline_free(struct timeline *timeline);

/* The step that a sample is in. */
size_t timeline_step_of(const struct profile *profile, const struct logged_sample *sample, size_t step_count);
/* From the start of one step to the end of another. */
struct time_range timeline_range(size_t first, size_t last, size_t step_count);
