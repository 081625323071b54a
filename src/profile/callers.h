/* Which stacks pass through each row of a histogram: the Children column, and what its call trees are made of. */
#pragma once
#include "profile/histogram.h"

/* A stretch of one tally's stack, read in the order of the tree. */
struct call_path {
	const uint32_t *frame; /* The first. The next is the one below it in caller order, and else the one above. */
	uint32_t length;
	uint32_t tally; /* In histogram->tallies. */
};

typedef VEC(struct call_path) call_paths;

struct caller_options {
	bool children;     /* Give callers rows of their own, and fill in every row's `children`. */
	bool paths;        /* Keep the paths. */
	bool caller_first; /* Paths run from callers to callees. */
};

struct callers {
	VEC(call_paths) of_row;
};

/* Call it before the histogram is ordered. A row's own samples give it their whole stacks. As a caller it gets the
 * part of a stack from itself onwards, once however often it recurs. */
void callers_find(struct histogram *histogram, struct caller_options options, struct callers *callers);
void callers_free(struct callers *callers);
