/* How many of the selected stacks ended in each way. */
#pragma once
#include "query/histogram.h"

struct stack_ends {
	uint64_t samples[STACK_END_COUNT];
	uint64_t copy_size; /* The largest copy that was cut. */
};

struct stack_ends stack_ends_of(const struct selected *selected);
/* Of the samples that the histogram's shares are of. */
struct stack_ends stack_ends_of_rows(const struct histogram *histogram);
