/* One row's paths, merged into a tree. Branches below the threshold are never built, so the work follows what is shown. */
#pragma once
#include "profile/callers.h"

/* A run of frames that the same samples pass through. The root has none. */
struct call_node {
	const struct call_node *parent;
	struct call_path path;
	struct sample_counts total;
	struct sample_counts ending; /* Of the paths that go no further. */
	struct {
		struct call_node *items; /* The largest first. */
		size_t count;
	} children;
};

/* What the trees of one histogram share. Not thread-safe. */
struct call_forest {
	const struct histogram *histogram;
	struct callers callers;
	double threshold;         /* In percent of the histogram's total, */
	bool is_relative;         /* or of what goes on from the node's parent. */
	uint32_t *branch_of_node; /* Zero between uses. */
};

/* As callers_find(). */
struct call_forest call_forest_new(struct histogram *histogram, struct caller_options options, double threshold, bool is_relative);
void call_forest_free(struct call_forest *forest);
/* Once for a row. The nodes are allocated in `arena`. */
const struct call_node *call_tree_build(struct call_forest *forest, uint32_t row, struct arena *arena);

static inline struct sample_counts counts_without(struct sample_counts whole, struct sample_counts part)
{
	return (struct sample_counts){whole.samples - part.samples, whole.period - part.period, whole.weight - part.weight};
}
