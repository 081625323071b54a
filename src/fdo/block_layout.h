/* Decides which blocks of the chosen functions are hot, and the one order that those will have in the next link. */
#pragma once
#include "fdo/block_map.h"
#include "fdo/code_layout.h"

struct block_layout_options {
	struct ext_tsp_options ext_tsp;
	bool keeps_block_order;
	bool keeps_cold_blocks; /* After their function's hot ones, and not in a section of their own. */
	bool interleaves_functions;
	bool clusters_call_chains; /* Otherwise functions keep their order. */
};

struct block_layout {
	index_vec blocks;
	double score_before, score_after; /* Ext-TSP's, of the edges that the blocks were ordered by. */
};

/* `graph` is from block_graph_of(); `functions` are indexes in the map, rising. The caller frees `blocks`. */
struct block_layout lay_out_blocks(const struct block_map *map, const struct layout_graph *graph,
                                   const index_vec *functions, const struct block_layout_options *options);
