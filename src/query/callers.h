/* Which stacks pass through each row of a histogram: the Children column, and what its call trees are made of. */
#pragma once
#include "query/chains.h"
#include "query/histogram.h"

/* What makes two frames one node of a tree. */
enum call_key { CALL_KEY_FUNCTION, CALL_KEY_ADDRESS, CALL_KEY_SOURCE_LINE };

/* The stacks that look the same in the report. */
struct chain {
	struct node_run nodes; /* In the order of the tree. A node is the index of the first frame with its key. */
	struct sample_counts running_total; /* Of this chain and all before it. */
};

/* Neighbouring chains, from one node onwards. They agree up to and including that node, and are sorted by the rest,
 * so they are a subtree of the tree of all stacks, and cost no more than one chain until they are split. */
struct call_path {
	uint32_t first_chain, end_chain, start;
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
	struct chain_set found;
};

/* Call it before the histogram is ordered. A row's own samples give it their whole stacks. As a caller it gets the
 * part of a stack from itself onwards, once however often it recurs. */
void callers_find(struct histogram *histogram, struct caller_options options, struct callers *callers);
void callers_free(struct callers *callers);

static inline struct sample_counts counts_without(struct sample_counts whole, struct sample_counts part)
{
	return (struct sample_counts){whole.samples - part.samples, whole.period - part.period,
	                              whole.weight - part.weight};
}

static inline struct sample_counts call_path_counts(const struct callers *callers, struct call_path path)
{
	const struct chain *chains = callers->chains.items;
	return counts_without(chains[path.end_chain - 1].running_total,
	                      path.first_chain ? chains[path.first_chain - 1].running_total
	                                       : (struct sample_counts){0});
}

/* How many nodes the two start with alike. */
static inline size_t node_runs_agree_for(struct node_run a, struct node_run b)
{
	size_t count = 0;
	while (count < a.count && count < b.count && a.items[count] == b.items[count])
		count++;
	return count;
}
