#include "typeflow/walks.h"

/* Two nested loops, each with a branch, put this many merges between a load and its next use. */
enum { MERGE_DEPTH_LIMIT = 4, SUM_DEPTH_LIMIT = 4, WIDEST_FOLLOWED_MERGE = 8, LINK_LIMIT = 4 };

static struct value input_of(const struct value_graph *graph, const struct node *merge, uint32_t index)
{
	return graph->inputs.items[merge->first_input + index].value;
}

/* One that may keep an older value, as `best` does in a search, is another pointer than its inputs. */
static bool merges_only_new_values(const struct value_graph *graph, const struct node *node)
{
	for (uint32_t i = 0; node->kind == KIND_MERGE && i < node->input_count; i++)
		if (node_at(graph, input_of(graph, node, i).node)->kind == KIND_MERGE)
			return false;
	return node->kind == KIND_MERGE;
}

static uint32_t last_of(const uint32_t *goes_on_as, uint32_t node)
{
	while (goes_on_as[node] != node)
		node = goes_on_as[node];
	return node;
}

struct joining {
	struct function_types *types;
	const struct value_graph *graph;
	uint32_t *goes_on_as;
	uint32_t cursor; /* A merge. */
	VEC(uint32_t) links;
};

/* Either part of a sum may be the pointer. */
static bool is_based_on_cursor(const struct joining *joining, uint32_t node, unsigned depth)
{
	const struct node *sum = node_at(joining->graph, node);
	if (last_of(joining->goes_on_as, node) == last_of(joining->goes_on_as, joining->cursor))
		return true;
	/* A loop may carry the link's address beside the cursor. */
	if (sum->kind == KIND_MERGE && sum->input_count == 2 && !depth)
		return is_based_on_cursor(joining, input_of(joining->graph, sum, 0).node, 1) &&
		       is_based_on_cursor(joining, input_of(joining->graph, sum, 1).node, 1);
	return sum->kind == KIND_SUM && depth < SUM_DEPTH_LIMIT &&
	       (is_based_on_cursor(joining, sum->operand.node, depth + 1) ||
	        (sum->constant == 1 && is_based_on_cursor(joining, sum->index, depth + 1)));
}

static bool is_loaded_through_cursor(const struct joining *joining, const struct node *node)
{
	return node->kind == KIND_LOAD && is_based_on_cursor(joining, node->operand.node, 0);
}

static void find_links(struct joining *joining, const struct node *merge, unsigned depth)
{
	for (uint32_t i = 0; merge->input_count <= WIDEST_FOLLOWED_MERGE && i < merge->input_count; i++) {
		struct value input = input_of(joining->graph, merge, i);
		const struct node *source = node_at(joining->graph, input.node);
		if (input.offset || input.node == joining->cursor)
			continue;
		if (source->kind == KIND_MERGE && depth < MERGE_DEPTH_LIMIT)
			find_links(joining, source, depth + 1);
		else if (is_loaded_through_cursor(joining, source) && joining->links.count < LINK_LIMIT)
			VEC_PUSH(&joining->links, input.node);
	}
}

static void join(struct joining *joining, uint32_t node)
{
	joining->goes_on_as[last_of(joining->goes_on_as, node)] = last_of(joining->goes_on_as, joining->cursor);
}

/* A link that is loaded through the cursor, and then becomes the cursor, is the cursor a round early: a search reads
 * `at->next->key`, moves on, and then reads the same node's links. After a call or a store it loads the link again. */
static void join_links(struct joining *joining)
{
	const struct value_graph *graph = joining->graph;
	joining->links.count = 0;
	find_links(joining, node_at(graph, joining->cursor), 1);
	VEC_EACH (link, &joining->links) {
		join(joining, *link);
		struct attribution field = function_types_at(joining->types, node_at(graph, *link)->insn);
		for (size_t i = 0; field.kind == ATTRIBUTION_FIELD && i < graph->order.count; i++) {
			const struct node *node = node_at(graph, graph->order.items[i]);
			if (!is_loaded_through_cursor(joining, node))
				continue;
			struct attribution other = function_types_at(joining->types, node->insn);
			if (other.kind == ATTRIBUTION_FIELD && other.offset == field.offset &&
			    type_same(other.type, field.type))
				join(joining, graph->order.items[i]);
		}
	}
}

uint32_t *lasting_pointers(struct function_types *types, const struct value_graph *graph)
{
	uint32_t *goes_on_as = memory_zeroed(graph->nodes.count, sizeof(*goes_on_as));
	for (uint32_t id = 0; id < graph->nodes.count; id++)
		goes_on_as[id] = id;
	VEC_EACH (id, &graph->order) {
		const struct node *node = node_at(graph, *id);
		for (uint32_t i = merges_only_new_values(graph, node) ? node->input_count : 0; i; i--) {
			struct value input = input_of(graph, node, i - 1);
			if (!input.offset && !node_is_anchor(graph, input.node) && goes_on_as[input.node] == input.node)
				goes_on_as[input.node] = *id;
		}
	}
	struct joining joining = {types, graph, goes_on_as};
	VEC_EACH (id, &graph->order) {
		joining.cursor = *id;
		if (node_at(graph, *id)->kind == KIND_MERGE)
			join_links(&joining);
	}
	VEC_FREE(&joining.links);
	for (uint32_t id = 0; id < graph->nodes.count; id++)
		goes_on_as[id] = last_of(goes_on_as, id);
	return goes_on_as;
}

static bool is_made_in(const struct value_graph *graph, const struct node *node, uint32_t loop)
{
	return node->kind != KIND_FIXED && node->block < graph->cfg->blocks.count &&
	       graph->cfg->blocks.items[node->block].loop == loop;
}

/* It is made before the loop starts, or loaded again from such a place. */
static bool is_invariant(const struct value_graph *graph, uint32_t id, uint32_t loop, unsigned depth)
{
	const struct node *node = node_at(graph, id);
	if (node->kind == KIND_FIXED || node->kind == KIND_ENTRY ||
	    (node->block < graph->cfg->blocks.count && node->block != loop &&
	     cfg_dominates(graph->cfg, node->block, loop)))
		return true;
	return node->kind == KIND_LOAD && depth < SUM_DEPTH_LIMIT &&
	       is_invariant(graph, node->operand.node, loop, depth + 1);
}

/* The part of a sum or a narrowed number that changes in the loop, where only one does; else NODE_UNDEFINED. */
static uint32_t changing_part(const struct value_graph *graph, const struct node *node, uint32_t loop)
{
	if (node->kind == KIND_NUMBER || (node->kind == KIND_SUM && is_invariant(graph, node->index, loop, 0)))
		return node->operand.node;
	return node->kind == KIND_SUM && is_invariant(graph, node->operand.node, loop, 0) ? node->index
	                                                                                  : NODE_UNDEFINED;
}

static bool advances(const struct value_graph *graph, uint32_t id, uint32_t loop, unsigned depth)
{
	const struct node *node = node_at(graph, id);
	if (!is_made_in(graph, node, loop) || depth > SUM_DEPTH_LIMIT)
		return false;
	if (node->kind != KIND_MERGE)
		return advances(graph, changing_part(graph, node, loop), loop, depth + 1);
	for (uint32_t i = 0; i < node->input_count; i++) {
		struct value input = input_of(graph, node, i);
		if (node_at(graph, input.node)->kind == KIND_NUMBER)
			input = value_plus(node_at(graph, input.node)->operand, input.offset);
		if (input.node == id && input.offset)
			return true;
	}
	return false;
}

uint32_t ordered_load_behind(const struct value_graph *graph, uint32_t id, uint32_t loop)
{
	for (unsigned depth = 0;
	     loop != NO_INDEX && depth <= SUM_DEPTH_LIMIT && is_made_in(graph, node_at(graph, id), loop); depth++) {
		const struct node *node = node_at(graph, id);
		if (node->kind == KIND_LOAD)
			return advances(graph, node->operand.node, loop, 0) ? node->insn : NO_INDEX;
		id = changing_part(graph, node, loop);
	}
	return NO_INDEX;
}
