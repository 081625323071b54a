/* Orders pieces of code so that frequent jumps fall through or stay short, and callers lie near their callees.
 * Both algorithms see only a weighted graph, and give the same order for the same graph. */
#pragma once
#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

struct layout_node {
	uint64_t size, weight;
};

struct layout_edge {
	uint32_t from, to;
	uint64_t weight;
	bool is_call;
};

struct layout_graph {
	VEC(struct layout_node) nodes;
	VEC(struct layout_edge) edges;
};

#define AUTO_LAYOUT_GRAPH CLEANUP(layout_graph_free)

static inline void layout_graph_free(struct layout_graph *graph)
{
	VEC_FREE(&graph->nodes);
	VEC_FREE(&graph->edges);
}

typedef VEC(uint32_t) index_vec;

/* Every node once, in runs that belong together. The runs go by falling weight for each byte. */
struct layout_order {
	index_vec nodes;
	index_vec run_ends; /* Positions in `nodes`. */
};

#define AUTO_LAYOUT_ORDER CLEANUP(layout_order_free)

static inline void layout_order_free(struct layout_order *order)
{
	VEC_FREE(&order->nodes);
	VEC_FREE(&order->run_ends);
}

struct ext_tsp_options {
	uint64_t forward_distance, backward_distance; /* A jump this long, in bytes, earns nothing. */
	bool splits_chains;                           /* Where that lets a jump fall through. */
	uint64_t split_anywhere_limit;                /* A chain of at most so many blocks is tried at every one. */
};

/* Newell and Pupyrev's Extended TSP: greedily joins the chains of blocks whose joining raises the score most.
 * With `has_entry`, node 0 comes first. */
struct layout_order ext_tsp_order(const struct layout_graph *graph, const struct ext_tsp_options *options,
                                  bool has_entry);
double ext_tsp_score(const struct layout_graph *graph, const struct ext_tsp_options *options, const index_vec *order);

/* Ottoni and Maher's call-chain clustering: appends each node's cluster to that of its heaviest caller. */
struct layout_order call_chain_order(const struct layout_graph *graph);

/* For the two algorithms: the nodes that they have joined so far. */
struct node_run {
	index_vec nodes;
	uint64_t size, weight;
};

static inline double weight_per_byte(uint64_t weight, uint64_t size)
{
	return (double)weight / (double)(size ? size : 1);
}

/* A run for each node. */
struct node_run *node_runs_new(const struct layout_graph *graph);
/* Frees the runs. With `has_entry`, the one that starts with node 0 comes first. */
struct layout_order node_runs_finish(struct node_run *runs, size_t count, bool has_entry);
