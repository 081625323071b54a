/* Carries values along the CFG to a fixed point, with a merge node wherever two different ones meet. */
#include "typeflow/values.h"

#include "image/frames.h"

enum {
	STATE_LIMIT = 16 << 20,
	/* Until then a merge may turn out needless and go; after that it stays, which makes the solver end. */
	OPTIMISTIC_ROUNDS = 6,
	ROUND_LIMIT = 200,
};

enum block_status { UNREACHED, REACHED, ORPHAN };

struct solver {
	struct value_graph *graph;
	uint8_t *status; /* enum block_status */
	bool *is_stale;
	bool keeps_merges;
};

static struct value *entry_state(const struct value_graph *graph, uint32_t block)
{
	return graph->entry_states + block * graph->place_count;
}

static struct value *exit_state(const struct value_graph *graph, uint32_t block)
{
	return graph->exit_states + block * graph->place_count;
}

static uint32_t *merge_node(const struct value_graph *graph, uint32_t block, size_t place)
{
	return &graph->merge_nodes[block * graph->place_count + place];
}

/* Where paths disagree on the stack pointer, or none is known to lead here, the CFI may know it. */
static bool frame_value_from_cfi(const struct cfg *cfg, uint32_t block, size_t place, struct value *value)
{
	unsigned reg;
	int64_t offset;
	const struct block *at = &cfg->blocks.items[block];
	if (!at->insn_count || !image_cfa_at(cfg->image, cfg->insns.items[at->first_insn].address, &reg, &offset) ||
	    reg != place)
		return false;
	*value = (struct value){wrapping_subtract(0, offset), NODE_CFA};
	return true;
}

static struct value merged(struct value_graph *graph, uint32_t block, size_t place)
{
	struct value value;
	bool is_stack = place == graph->cfg->isa->stack_pointer;
	if (is_stack && frame_value_from_cfi(graph->cfg, block, place, &value))
		return value;
	uint32_t *node = merge_node(graph, block, place);
	if (!*node) {
		*node = values_add_node(graph, is_stack ? KIND_STACK : KIND_MERGE, block, NO_INDEX);
		node_at(graph, *node)->place = (uint32_t)place;
	}
	return (struct value){0, *node};
}

static void start_function(const struct value_graph *graph, struct value *state)
{
	const struct isa *isa = graph->cfg->isa;
	for (uint32_t reg = 0; reg < isa->register_count; reg++)
		state[reg] = (struct value){0, FIXED_NODE_COUNT + reg};
	state[isa->stack_pointer] = (struct value){-isa->entry_cfa_offset, NODE_CFA};
}

static void start_orphan(struct value_graph *graph, uint32_t block, struct value *state)
{
	const struct isa *isa = graph->cfg->isa;
	for (size_t reg = 0; reg < isa->register_count; reg++)
		state[reg] = merged(graph, block, reg);
	frame_value_from_cfi(graph->cfg, block, isa->frame_pointer, &state[isa->frame_pointer]);
}

/* An undefined input is dead on its path, and a merge's own value adds nothing to it. */
static void join_predecessor(struct value_graph *graph, uint32_t block, uint32_t predecessor, struct value *state)
{
	const struct value *incoming = exit_state(graph, predecessor);
	for (size_t place = 0; place < graph->place_count; place++) {
		struct value value = incoming[place];
		if (value.node == NODE_UNDEFINED || value_equals(value, state[place]))
			continue;
		if (value_equals(value, (struct value){0, *merge_node(graph, block, place)}))
			continue;
		state[place] = state[place].node == NODE_UNDEFINED ? value : merged(graph, block, place);
	}
}

static void enter_block(const struct solver *solver, uint32_t index, struct value *state)
{
	struct value_graph *graph = solver->graph;
	const struct block *block = &graph->cfg->blocks.items[index];
	const uint32_t *predecessors = graph->cfg->edges.items + block->first_predecessor;
	bool is_reached = index == 0;
	memset(state, 0, graph->place_count * sizeof(*state));
	if (index == 0)
		start_function(graph, state);
	for (uint32_t i = 0; i < block->predecessor_count; i++) {
		if (solver->status[predecessors[i]] == UNREACHED)
			continue;
		is_reached = true;
		join_predecessor(graph, index, predecessors[i], state);
	}
	if (!is_reached || solver->status[index] == ORPHAN) {
		solver->status[index] = ORPHAN;
		start_orphan(graph, index, state);
		return;
	}
	solver->status[index] = REACHED;
	for (size_t place = 0; solver->keeps_merges && place < graph->place_count; place++) {
		uint32_t node = *merge_node(graph, index, place);
		if (node && entry_state(graph, index)[place].node == node)
			state[place] = (struct value){0, node};
	}
}

static void run_insn(struct value_graph *graph, uint32_t index, struct value *state)
{
	const struct insn *insn = &graph->cfg->insns.items[index];
	for (uint32_t op = insn->first_op; op < insn->first_op + insn->op_count; op++)
		values_step(graph, index, op, state);
	state[IR_TEMP0] = state[IR_TEMP1] = (struct value){0, NODE_UNDEFINED};
}

static bool states_equal(const struct value *a, const struct value *b, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (!value_equals(a[i], b[i]))
			return false;
	}
	return true;
}

static void visit_block(const struct solver *solver, uint32_t index)
{
	struct value_graph *graph = solver->graph;
	const struct block *block = &graph->cfg->blocks.items[index];
	size_t size = graph->place_count * sizeof(struct value);
	struct value state[PLACE_LIMIT];
	bool is_first_visit = solver->status[index] == UNREACHED;
	enter_block(solver, index, state);
	if (!is_first_visit && states_equal(state, entry_state(graph, index), graph->place_count))
		return;
	memcpy(entry_state(graph, index), state, size);
	for (uint32_t insn = block->first_insn; insn < block->first_insn + block->insn_count; insn++)
		run_insn(graph, insn, state);
	if (!is_first_visit && states_equal(state, exit_state(graph, index), graph->place_count))
		return;
	memcpy(exit_state(graph, index), state, size);
	for (uint32_t i = 0; i < block->successor_count; i++)
		solver->is_stale[graph->cfg->edges.items[block->first_successor + i]] = true;
}

static void add_first_nodes(struct value_graph *graph)
{
	for (uint32_t node = 0; node < FIXED_NODE_COUNT; node++)
		values_add_node(graph, KIND_FIXED, 0, NO_INDEX);
	for (uint32_t reg = 0; reg < graph->cfg->isa->register_count; reg++)
		node_at(graph, values_add_node(graph, KIND_ENTRY, 0, NO_INDEX))->place = reg;
}

bool values_solve(struct value_graph *graph, const struct cfg *cfg, const struct value *slots, size_t slot_count)
{
	size_t block_count = cfg->blocks.count, place_count = IR_REGISTER_LIMIT + slot_count;
	if (!block_count || block_count * place_count > STATE_LIMIT)
		return false;
	/* Nodes keep their numbers from an earlier solution, since the slots are named by them. */
	if (!graph->cfg) {
		*graph = (struct value_graph){.cfg = cfg, .has_fixed_addresses = image_has_fixed_addresses(cfg->image)};
		graph->op_nodes = memory_zeroed(2 * cfg->ops.count, sizeof(uint32_t));
		add_first_nodes(graph);
	}
	for (size_t i = 0; i < slot_count; i++)
		VEC_PUSH(&graph->slots, slots[i]);
	AUTO_FREE uint32_t *earlier_merges = graph->merge_nodes;
	graph->merge_nodes = memory_zeroed(block_count * place_count, sizeof(uint32_t));
	for (size_t block = 0; earlier_merges && block < block_count; block++)
		memcpy(graph->merge_nodes + block * place_count, earlier_merges + block * graph->place_count,
		       IR_REGISTER_LIMIT * sizeof(uint32_t));
	graph->place_count = place_count;
	graph->entry_states = memory_resize(graph->entry_states, block_count * place_count, sizeof(struct value));
	graph->exit_states = memory_resize(graph->exit_states, block_count * place_count, sizeof(struct value));

	AUTO_FREE uint8_t *status = memory_zeroed(block_count, sizeof(*status));
	AUTO_FREE bool *is_stale = memory_zeroed(block_count, sizeof(*is_stale));
	struct solver solver = {graph, status, is_stale, false};
	memset(is_stale, true, block_count);
	for (unsigned round = 0; memchr(is_stale, true, block_count); round++) {
		if (round == ROUND_LIMIT)
			return false;
		solver.keeps_merges = round >= OPTIMISTIC_ROUNDS;
		for (uint32_t block = 0; block < block_count; block++) {
			if (!is_stale[block])
				continue;
			is_stale[block] = false;
			visit_block(&solver, block);
		}
	}
	return true;
}

void values_state_before(struct value_graph *graph, uint32_t insn, struct value *state)
{
	uint32_t block = graph->cfg->block_of_insn.items[insn];
	memcpy(state, entry_state(graph, block), graph->place_count * sizeof(*state));
	for (uint32_t i = graph->cfg->blocks.items[block].first_insn; i < insn; i++)
		run_insn(graph, i, state);
}

void values_walk(struct value_graph *graph, void (*visit)(void *context, uint32_t insn, const struct value *state),
                 void *context)
{
	const struct cfg *cfg = graph->cfg;
	struct value state[PLACE_LIMIT];
	for (uint32_t insn = 0; insn < cfg->insns.count; insn++) {
		const struct block *block = &cfg->blocks.items[cfg->block_of_insn.items[insn]];
		if (block->is_padding)
			continue;
		if (block->first_insn == insn)
			values_state_before(graph, insn, state);
		visit(context, insn, state);
		run_insn(graph, insn, state);
	}
}

void values_free(struct value_graph *graph)
{
	VEC_FREE(&graph->nodes);
	VEC_FREE(&graph->slots);
	VEC_FREE(&graph->order);
	VEC_FREE(&graph->inputs);
	VEC_FREE(&graph->uses);
	VEC_FREE(&graph->calls);
	VEC_FREE(&graph->meetings);
	table_free(&graph->sums);
	free(graph->addresses);
	free(graph->op_nodes);
	free(graph->merge_nodes);
	free(graph->entry_states);
	free(graph->exit_states);
}
