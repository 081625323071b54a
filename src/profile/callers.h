/* Which stacks pass through each row of a histogram: the Children column, and what its call trees are made of. */
#pragma once
#include "profile/histogram.h"

/* What makes two frames one node of a tree. */
enum call_key { CALL_KEY_FUNCTION, CALL_KEY_ADDRESS, CALL_KEY_SOURCE_LINE };

/* A node is the index of the first frame with its key. */
struct node_run {
	const uint32_t *items; /* In the order of the tree. */
	size_t count;
};

/* The stacks that look the same in the report. */
struct chain {
	struct node_run nodes;
	struct sample_counts counts;
};

/* A chain from one of its nodes onwards. */
struct call_path {
	uint32_t chain, start;
};

typedef VEC(struct call_path) call_paths;

struct caller_options {
	enum call_key key;
	bool children;     /* Give callers rows of their own, and fill in every row's `children`. */
	bool paths;        /* Keep the paths. */
	bool caller_first; /* Paths run from callers to callees. */
};

struct callers {
	VEC(call_paths) of_row;
	VEC(struct chain) chains;
	struct interner chain_nodes;
};

/* Call it before the histogram is ordered. A row's own samples give it their whole stacks. As a caller it gets the
 * part of a stack from itself onwards, once however often it recurs. */
void callers_find(struct histogram *histogram, struct caller_options options, struct callers *callers);
void callers_free(struct callers *callers);
