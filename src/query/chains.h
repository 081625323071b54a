/* Merges the stacks that look the same in a view. Call trees, flame graphs, folded stacks and a field's callers are
 * all made of these. */
#pragma once
#include "query/selection.h"

/* A node stands for the frames that the view does not tell apart. */
struct node_run {
	const uint32_t *items;
	size_t count;
};

struct found_chain {
	const void *key;
	struct node_run nodes; /* None for tallies without a stack. */
	struct sample_counts counts;
	const struct tally *first_tally;
};

/* Set the first members, and zero the rest. */
struct chain_set {
	const struct stacks *stacks;
	const uint32_t *node_of_frame; /* NULL for its function. */
	bool caller_first;
	uint32_t depth_limit; /* Keeps the innermost frames; 0 for all. */
	size_t key_size;      /* Of what else tells chains apart, in whole 32-bit words. */

	VEC(struct found_chain) found; /* In the order of first sight. */
	struct interner interned;
	VEC(uint32_t) words;
};

#define AUTO_CHAINS CLEANUP(chains_free)

/* Returns the chain's place in `found`. */
uint32_t chains_add(struct chain_set *set, const struct tally *tally, const void *key);
/* Nothing may be added afterwards. */
void chains_sort_hottest_first(struct chain_set *set);
void chains_free(struct chain_set *set);

/* The level of the frame at a position in a chain that has the whole stack. */
static inline uint32_t chain_level(const struct chain_set *set, uint32_t depth, uint32_t position)
{
	return set->caller_first ? depth - 1 - position : position;
}
