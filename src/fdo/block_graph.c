#include "fdo/block_graph.h"

#include "base/table.h"

enum { NO_BLOCK = UINT32_MAX };

struct placed_block {
	link_addr address;
	uint32_t index;
};

struct counted_edge {
	struct edge_key {
		uint32_t from, to, is_call;
	} key;
	uint64_t count;
};

struct graph_builder {
	const struct mapped_block *blocks;
	const struct execution *execution;
	VEC(struct placed_block) by_address; /* Without the empty ones. */
	struct table edges;
	struct layout_graph graph;
};

static int by_address(const void *left, const void *right)
{
	const struct placed_block *a = left, *b = right;
	return a->address.value != b->address.value ? COMPARE(a->address.value, b->address.value)
	                                            : COMPARE(a->index, b->index);
}

static uint32_t block_holding(const struct graph_builder *builder, link_addr address)
{
	const struct placed_block *found = VEC_FLOOR(&builder->by_address, address, address.value);
	return found && address.value - found->address.value < builder->blocks[found->index].size ? found->index
	                                                                                          : NO_BLOCK;
}

static bool falls_into_next(const struct graph_builder *builder, uint32_t block)
{
	return block + 1 < builder->graph.nodes.count && builder->blocks[block].can_fall_through &&
	       !builder->blocks[block + 1].is_entry;
}

/* The first block that runs after a branch to the address: empty blocks and padding lead into the next. */
static uint32_t block_reached(const struct graph_builder *builder, link_addr address)
{
	const struct placed_block *before = VEC_FLOOR(&builder->by_address, address, address.value);
	uint32_t block = block_holding(builder, address);
	if (block == NO_BLOCK)
		return before && falls_into_next(builder, before->index) ? before->index + 1 : NO_BLOCK;
	while (block && builder->blocks[block - 1].address.value == address.value &&
	       falls_into_next(builder, block - 1))
		block--;
	return block;
}

static void add_edge(struct graph_builder *builder, uint32_t from, uint32_t to, bool is_call, uint64_t count)
{
	((struct counted_edge *)table_add(&builder->edges, &(struct edge_key){from, to, is_call}, NULL))->count +=
		count;
}

static void add_fall_throughs(struct graph_builder *builder)
{
	/* Differences between neighbouring blocks' counts. */
	AUTO_FREE uint64_t *changes = memory_zeroed(builder->graph.nodes.count, sizeof(*changes));
	VEC_EACH (range, &builder->execution->ranges) {
		uint32_t first = block_reached(builder, range->from), last = block_holding(builder, range->to);
		if (last != NO_BLOCK && first < last &&
		    builder->blocks[first].function == builder->blocks[last].function) {
			changes[first] += range->count;
			changes[last] -= range->count;
		}
	}
	uint64_t count = 0;
	for (uint32_t block = 0; block < builder->graph.nodes.count; block++) {
		count += changes[block];
		if (count)
			add_edge(builder, block, block + 1, false, count);
	}
}

/* A call that ends its block returns straight into the next. */
static void add_return(struct graph_builder *builder, const struct address_pair *branch)
{
	uint32_t caller = block_holding(builder, (link_addr){branch->to.value - 1});
	if (caller != NO_BLOCK && block_holding(builder, branch->to) != caller && falls_into_next(builder, caller) &&
	    !builder->blocks[caller + 1].is_landing_pad)
		add_edge(builder, caller, caller + 1, false, branch->count);
}

static void add_branch(struct graph_builder *builder, const struct address_pair *branch)
{
	uint32_t from = block_holding(builder, branch->from), to = block_reached(builder, branch->to);
	if (to == NO_BLOCK)
		return;
	const struct counted_instruction *source = execution_instruction_at(builder->execution, branch->from);
	if (builder->blocks[to].is_entry && execution_callee(builder->execution, branch)) {
		if (from != NO_BLOCK)
			add_edge(builder, from, to, true, branch->count);
	} else if (from == NO_BLOCK || builder->blocks[from].function != builder->blocks[to].function ||
	           (source && source->flow == FLOW_RETURN)) {
		add_return(builder, branch);
	} else if (builder->blocks[to].address.value >= branch->to.value) {
		add_edge(builder, from, to, false, branch->count);
	}
}

static void raise_weight(struct layout_node *node, uint64_t weight)
{
	if (weight > node->weight)
		node->weight = weight;
}

static double weigh_by_instructions(struct graph_builder *builder)
{
	double described = 0;
	VEC_EACH (instruction, &builder->execution->instructions) {
		uint32_t block = instruction->count ? block_holding(builder, instruction->address) : NO_BLOCK;
		if (block == NO_BLOCK)
			continue;
		struct layout_node *node = &builder->graph.nodes.items[block];
		raise_weight(node, instruction->count + (builder->execution->has_branches ? 0 : node->weight));
		described += (double)instruction_weight(instruction);
	}
	return described;
}

static int by_endpoints(const void *left, const void *right)
{
	const struct layout_edge *a = left, *b = right;
	if (a->from != b->from)
		return COMPARE(a->from, b->from);
	return a->to != b->to ? COMPARE(a->to, b->to) : COMPARE(a->is_call, b->is_call);
}

/* No range shows an empty block, or the ends of a stack's first and last branch: their edges do. */
static void list_edges(struct graph_builder *builder)
{
	struct layout_graph *graph = &builder->graph;
	for (size_t i = 0; i < builder->edges.count; i++) {
		const struct counted_edge *edge = table_at(&builder->edges, i);
		VEC_PUSH(&graph->edges,
		         (struct layout_edge){edge->key.from, edge->key.to, edge->count, edge->key.is_call});
		raise_weight(&graph->nodes.items[edge->key.from], edge->count);
		raise_weight(&graph->nodes.items[edge->key.to], edge->count);
	}
	VEC_SORT(&graph->edges, by_endpoints);
}

struct layout_graph block_graph_of(const struct block_map *map, const struct execution *execution, double *described)
{
	struct graph_builder builder = {map->blocks.items, execution, .edges = TABLE_OF(struct counted_edge, key)};
	for (uint32_t i = 0; i < map->blocks.count; i++) {
		VEC_PUSH(&builder.graph.nodes, (struct layout_node){.size = builder.blocks[i].size});
		if (builder.blocks[i].size)
			VEC_PUSH(&builder.by_address, (struct placed_block){builder.blocks[i].address, i});
	}
	VEC_SORT(&builder.by_address, by_address);
	*described = weigh_by_instructions(&builder);
	add_fall_throughs(&builder);
	VEC_EACH (branch, execution->branches)
		add_branch(&builder, branch);
	list_edges(&builder);
	VEC_FREE(&builder.by_address);
	table_free(&builder.edges);
	return builder.graph;
}
