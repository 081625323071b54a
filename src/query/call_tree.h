/* Each row's paths, merged into a tree. Branches below the threshold are never built, so the work follows what is
 * shown. */
#pragma once
#include "base/workers.h"
#include "query/callers.h"

/* A run of frames that the same samples pass through. The root has none. */
struct call_node {
	const struct call_node *parent;
	struct node_run frames;
	struct sample_counts total;
	struct sample_counts ending; /* Of the paths that go no further. */
	struct {
		struct call_node *items; /* The largest first. */
		size_t count;
	} children;
};

struct call_tree_options {
	struct caller_options callers;
	double threshold; /* In percent of the histogram's total, */
	bool is_relative; /* or of what goes on from the node's parent. */
};

/* The trees of one histogram. */
struct call_forest {
	const struct histogram *histogram;
	struct call_node *roots; /* For each row. */
	struct callers callers;
	VEC(struct arena) arenas;
};

/* It starts with callers_find(). */
struct call_forest call_forest_build(struct histogram *histogram, const struct call_tree_options *options,
                                     const struct workers *workers);
void call_forest_free(struct call_forest *forest);
