/* One row's paths, merged into a tree. Branches below the threshold are never built, so the work follows what is shown.
 */
#pragma once
#include "profile/callers.h"

/* What makes two frames one node. */
enum call_tree_key { CALL_KEY_FUNCTION, CALL_KEY_ADDRESS, CALL_KEY_SOURCE_LINE };

struct call_tree_options {
	enum call_tree_key key;
	bool caller_first;
	double threshold; /* In percent of the histogram's total, */
	bool is_relative; /* or of what goes on from the node's parent. */
};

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
	struct call_tree_options options;
	uint32_t *key_of_frame;
	uint32_t *branch_of_key; /* Zero between uses. */
};

struct call_forest call_forest_new(const struct histogram *histogram, struct call_tree_options options);
void call_forest_free(struct call_forest *forest);
/* Uses up the paths. The nodes are allocated in `arena`. */
const struct call_node *call_tree_build(struct call_forest *forest, call_paths *paths, struct arena *arena);

static inline const struct stack_frame *call_node_frame(const struct call_forest *forest, const struct call_node *node,
                                                        uint32_t index)
{
	const uint32_t *frame = forest->options.caller_first ? node->path.frame - index : node->path.frame + index;
	return &forest->histogram->profile->stacks.frames.items[*frame];
}

static inline struct sample_counts counts_without(struct sample_counts whole, struct sample_counts part)
{
	return (struct sample_counts){whole.samples - part.samples, whole.period - part.period,
	                              whole.weight - part.weight};
}
