#include "fdo/block_layout.h"

enum { UNPLACED = UINT32_MAX };

struct planner {
	const struct block_map *map;
	const struct layout_graph *graph;
	const struct block_layout_options *options;
	/* The hot blocks, by their index in the map, and each block's place among them. */
	index_vec hot;
	uint32_t *rank;
	/* Runs of blocks that stay together from here on. */
	struct layout_order units;
	struct block_layout result;
};

/* All of a function's landing pads must share a section. */
static bool has_hot_landing_pad(const struct planner *planner, const struct mapped_function *function)
{
	for (uint32_t block = function->first_block; block < function->first_block + function->block_count; block++)
		if (planner->map->blocks.items[block].is_landing_pad && planner->graph->nodes.items[block].weight)
			return true;
	return false;
}

static void choose_hot_blocks(struct planner *planner, const struct mapped_function *function)
{
	const struct block_layout_options *options = planner->options;
	bool takes_all = options->keeps_block_order && options->keeps_cold_blocks;
	bool takes_pads = has_hot_landing_pad(planner, function);
	for (uint32_t block = function->first_block; block < function->first_block + function->block_count; block++) {
		const struct mapped_block *mapped = &planner->map->blocks.items[block];
		if (takes_all || mapped->is_entry || planner->graph->nodes.items[block].weight ||
		    (takes_pads && mapped->is_landing_pad)) {
			planner->rank[block] = (uint32_t)planner->hot.count;
			VEC_PUSH(&planner->hot, block);
		}
	}
}

/* The graph of the hot blocks from rank `first` on. `*edge` advances past their edges. */
static struct layout_graph graph_from_rank(const struct planner *planner, uint32_t first, bool with_calls,
                                           const struct layout_edge **edge)
{
	struct layout_graph part = {0};
	for (size_t rank = first; rank < planner->hot.count; rank++)
		VEC_PUSH(&part.nodes, planner->graph->nodes.items[planner->hot.items[rank]]);
	const struct layout_edge *end = planner->graph->edges.items + planner->graph->edges.count;
	for (; *edge != end && (*edge)->from <= *VEC_LAST(&planner->hot); ++*edge) {
		uint32_t from = planner->rank[(*edge)->from] - first, to = planner->rank[(*edge)->to] - first;
		if (from < part.nodes.count && to < part.nodes.count && (with_calls || !(*edge)->is_call))
			VEC_PUSH(&part.edges, (struct layout_edge){from, to, (*edge)->weight, (*edge)->is_call});
	}
	return part;
}

static struct layout_order unchanged_order(size_t count)
{
	struct layout_order order = {0};
	for (uint32_t i = 0; i < count; i++)
		VEC_PUSH(&order.nodes, i);
	return order;
}

/* Orders the hot blocks from rank `first` on: one function's as one unit, or all functions' as many. */
static void order_blocks(struct planner *planner, uint32_t first, bool is_one_function, const struct layout_edge **edge)
{
	const struct ext_tsp_options *ext_tsp = &planner->options->ext_tsp;
	AUTO_LAYOUT_GRAPH struct layout_graph part = graph_from_rank(planner, first, !is_one_function, edge);
	AUTO_LAYOUT_ORDER struct layout_order before = unchanged_order(part.nodes.count), after = {0};
	double score_before = ext_tsp_score(&part, ext_tsp, &before.nodes), score_after = 0;
	if (!planner->options->keeps_block_order) {
		after = ext_tsp_order(&part, ext_tsp, is_one_function);
		score_after = ext_tsp_score(&part, ext_tsp, &after.nodes);
	}
	/* The search is greedy, so the compiler's order may be the better one. */
	bool is_improved = !is_one_function || score_after > score_before;
	planner->result.score_before += score_before;
	planner->result.score_after += is_improved ? score_after : score_before;
	const index_vec *nodes = is_improved ? &after.nodes : &before.nodes;
	VEC_EACH (node, nodes)
		VEC_PUSH(&planner->units.nodes, planner->hot.items[first + *node]);
	if (is_one_function)
		VEC_PUSH(&planner->units.run_ends, (uint32_t)planner->units.nodes.count);
	else
		VEC_EACH (end, &after.run_ends)
			VEC_PUSH(&planner->units.run_ends, *end);
}

static uint32_t unit_start(const struct planner *planner, uint32_t unit)
{
	return unit ? planner->units.run_ends.items[unit - 1] : 0;
}

static struct layout_order cluster_units(const struct planner *planner)
{
	AUTO_LAYOUT_GRAPH struct layout_graph calls = {0};
	AUTO_FREE uint32_t *unit_of_rank = memory_zeroed(planner->hot.count, sizeof(*unit_of_rank));
	for (uint32_t unit = 0; unit < planner->units.run_ends.count; unit++) {
		struct layout_node sum = {0};
		for (uint32_t at = unit_start(planner, unit); at < planner->units.run_ends.items[unit]; at++) {
			uint32_t block = planner->units.nodes.items[at];
			unit_of_rank[planner->rank[block]] = unit;
			sum.size += planner->graph->nodes.items[block].size;
			sum.weight += planner->graph->nodes.items[block].weight;
		}
		VEC_PUSH(&calls.nodes, sum);
	}
	VEC_EACH (edge, &planner->graph->edges) {
		uint32_t from = planner->rank[edge->from], to = planner->rank[edge->to];
		if (from != UNPLACED && to != UNPLACED)
			VEC_PUSH(&calls.edges,
			         (struct layout_edge){unit_of_rank[from], unit_of_rank[to], edge->weight, true});
	}
	return call_chain_order(&calls);
}

static void append_cold_blocks(struct planner *planner, const struct mapped_function *function)
{
	for (uint32_t block = function->first_block; block < function->first_block + function->block_count; block++)
		if (planner->rank[block] == UNPLACED)
			VEC_PUSH(&planner->result.blocks, block);
}

static void append_units(struct planner *planner, const index_vec *units)
{
	const struct mapped_block *blocks = planner->map->blocks.items;
	AUTO_FREE uint32_t *hot_blocks_left = memory_zeroed(planner->map->functions.count, sizeof(*hot_blocks_left));
	VEC_EACH (block, &planner->hot)
		hot_blocks_left[blocks[*block].function]++;
	VEC_EACH (unit, units) {
		for (uint32_t at = unit_start(planner, *unit); at < planner->units.run_ends.items[*unit]; at++) {
			uint32_t block = planner->units.nodes.items[at], function = blocks[block].function;
			VEC_PUSH(&planner->result.blocks, block);
			if (!--hot_blocks_left[function] && planner->options->keeps_cold_blocks)
				append_cold_blocks(planner, &planner->map->functions.items[function]);
		}
	}
}

struct block_layout lay_out_blocks(const struct block_map *map, const struct layout_graph *graph,
                                   const index_vec *functions, const struct block_layout_options *options)
{
	AUTO_FREE uint32_t *rank = memory_zeroed(map->blocks.count, sizeof(*rank));
	for (size_t i = 0; i < map->blocks.count; i++)
		rank[i] = UNPLACED;
	struct planner planner = {map, graph, options, .rank = rank};
	bool interleaves = options->interleaves_functions && !options->keeps_block_order;
	const struct layout_edge *edge = graph->edges.items;
	VEC_EACH (function, functions) {
		uint32_t first = (uint32_t)planner.hot.count;
		choose_hot_blocks(&planner, &map->functions.items[*function]);
		if (!interleaves)
			order_blocks(&planner, first, true, &edge);
	}
	if (interleaves && planner.hot.count)
		order_blocks(&planner, 0, false, &edge);
	AUTO_LAYOUT_ORDER struct layout_order units =
		options->clusters_call_chains ? cluster_units(&planner) : unchanged_order(planner.units.run_ends.count);
	append_units(&planner, &units.nodes);
	VEC_FREE(&planner.hot);
	layout_order_free(&planner.units);
	return planner.result;
}
