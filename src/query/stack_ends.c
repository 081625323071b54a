#include "query/stack_ends.h"

#include <sys/param.h>

static void add_ends(struct stack_ends *ends, const struct selected *selected, struct tally_range tallies)
{
	VEC_EACH (input, &selected->profile->inputs)
		ends->copy_size = MAX(ends->copy_size, input->cut_stack_size);
	VEC_EACH (tally, &tallies)
		if (tally->stack != NO_ID)
			ends->samples[selected->stacks.list.items[tally->stack].end] += tally->counts.samples;
}

struct stack_ends stack_ends_of(const struct selected *selected)
{
	struct stack_ends ends = {0};
	VEC_EACH (slice, &selected->events)
		add_ends(&ends, selected, slice->tallies);
	return ends;
}

struct stack_ends stack_ends_of_rows(const struct histogram *histogram)
{
	const struct slice *slice = histogram->slice;
	struct stack_ends ends = {0};
	add_ends(&ends, slice->selected, histogram->options.relative ? slice->tallies : slice->all);
	return ends;
}
