/* Carries values along the CFG to a fixed point, with a merge node wherever two different ones meet. */
#include "typeflow/values/values.h"

#include "image/frames.h"

enum {
	STATE_LIMIT = 16 << 20, /* Values in the rows of all blocks: 256 MB. */
	/* Until then a merge may turn out needless and go; after that it stays, which makes the solver end. */
	OPTIMISTIC_ROUNDS = 6,
	ROUND_LIMIT = 200, /* Rounds grow with the nesting of loops; this is for malformed code. */
};

enum block_status { UNREACHED, REACHED, ORPHAN };

struct solver {
	struct value_graph *graph;
	uint8_t *status; /* enum block_status */
	bool *is_stale;
	bool keeps_merges;
};

static bool is_join(const struct cfg *cfg, uint32_t index)
{
	const struct block *block = &cfg->blocks.items[index];
	return block->predecessor_count != 1 || cfg->edges.items[block->first_predecessor] >= index;
}

static struct value *exit_row(const struct value_graph *graph, uint32_t block)
{
	return graph->exit_rows + block * graph->row_size;
}

static struct value *entry_row(const struct value_graph *graph, uint32_t block)
{
	const struct cfg *cfg = graph->cfg;
	return graph->join_of_block[block] == NO_INDEX
	               ? exit_row(graph, cfg->edges.items[cfg->blocks.items[block].first_predecessor])
	               : graph->entry_rows + graph->join_of_block[block] * graph->row_size;
}

static uint32_t *merge_nodes(const struct value_graph *graph, uint32_t block)
{
	return graph->merge_nodes + graph->join_of_block[block] * graph->row_size;
}

static void state_from_row(const struct value_graph *graph, const struct value *row, struct value *state)
{
	size_t registers = graph->cfg->isa->register_count;
	memcpy(state, row, registers * sizeof(*row));
	values_end_insn(state);
	if (graph->slots.count)
		memcpy(state + IR_REGISTER_LIMIT, row + registers, graph->slots.count * sizeof(*row));
}

/* Returns whether that changed `kept`. A first visit finds nothing there to compare with. */
static bool keep_values(struct value *kept, const struct value *values, size_t count, bool is_first_visit)
{
	if (!count || (!is_first_visit && memcmp(kept, values, count * sizeof(*values)) == 0))
		return false;
	memcpy(kept, values, count * sizeof(*values));
	return true;
}

struct value values_at_exit(const struct value_graph *graph, uint32_t block, uint32_t place)
{
	size_t registers = graph->cfg->isa->register_count;
	return exit_row(graph, block)[place < registers ? place : place - IR_REGISTER_LIMIT + registers];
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

static struct value merged(struct value_graph *graph, uint32_t block, size_t column)
{
	const struct isa *isa = graph->cfg->isa;
	struct value value;
	bool is_stack = column == isa->stack_pointer;
	if (is_stack && frame_value_from_cfi(graph->cfg, block, column, &value))
		return value;
	uint32_t *node = &merge_nodes(graph, block)[column];
	if (!*node) {
		*node = values_add_node(graph, is_stack ? KIND_STACK : KIND_MERGE, block, NO_INDEX);
		node_at(graph, *node)->place =
			(uint32_t)(column < isa->register_count ? column
		                                                : column - isa->register_count + IR_REGISTER_LIMIT);
	}
	return (struct value){0, *node};
}

static void start_function(const struct value_graph *graph, struct value *row)
{
	const struct isa *isa = graph->cfg->isa;
	for (uint32_t reg = 0; reg < isa->register_count; reg++)
		row[reg] = (struct value){0, FIXED_NODE_COUNT + reg};
	row[isa->stack_pointer] = (struct value){-isa->entry_cfa_offset, NODE_CFA};
}

static void start_orphan(struct value_graph *graph, uint32_t block, struct value *row)
{
	const struct isa *isa = graph->cfg->isa;
	for (size_t reg = 0; reg < isa->register_count; reg++)
		row[reg] = merged(graph, block, reg);
	frame_value_from_cfi(graph->cfg, block, isa->frame_pointer, &row[isa->frame_pointer]);
}

/* An undefined input is dead on its path, and a merge's own value adds nothing to it. */
static void join_predecessor(struct value_graph *graph, uint32_t block, uint32_t predecessor, struct value *row)
{
	const struct value *incoming = exit_row(graph, predecessor);
	const uint32_t *merges = merge_nodes(graph, block);
	for (size_t column = 0, count = graph->row_size; column < count; column++) {
		struct value value = incoming[column];
		if (value_equals(value, row[column]) || value.node == NODE_UNDEFINED ||
		    value_equals(value, (struct value){0, merges[column]}))
			continue;
		row[column] = row[column].node == NODE_UNDEFINED ? value : merged(graph, block, column);
	}
}

static void enter_join(const struct solver *solver, uint32_t index, struct value *row)
{
	struct value_graph *graph = solver->graph;
	const struct block *block = &graph->cfg->blocks.items[index];
	const uint32_t *predecessors = graph->cfg->edges.items + block->first_predecessor;
	bool is_reached = index == 0, was_reached = solver->status[index] == REACHED;
	memset(row, 0, graph->row_size * sizeof(*row));
	if (index == 0)
		start_function(graph, row);
	for (uint32_t i = 0; i < block->predecessor_count; i++) {
		if (solver->status[predecessors[i]] == UNREACHED)
			continue;
		is_reached = true;
		join_predecessor(graph, index, predecessors[i], row);
	}
	if (!is_reached || solver->status[index] == ORPHAN) {
		solver->status[index] = ORPHAN;
		start_orphan(graph, index, row);
		return;
	}
	solver->status[index] = REACHED;
	for (size_t column = 0; solver->keeps_merges && column < graph->row_size; column++) {
		uint32_t node = merge_nodes(graph, index)[column];
		struct value before = entry_row(graph, index)[column];
		/* A counter that comes in undefined has only its own next value as an input, and would never settle. */
		bool drifts = before.node == row[column].node && before.offset != row[column].offset;
		if (node && before.node == node)
			row[column] = (struct value){0, node};
		else if (drifts && was_reached)
			row[column] = merged(graph, index, column);
	}
}

static void run_insn(struct value_graph *graph, uint32_t index, struct value *state)
{
	const struct insn *insn = &graph->cfg->insns.items[index];
	for (uint32_t op = insn->first_op; op < insn->first_op + insn->op_count; op++)
		values_step(graph, index, op, state);
	values_end_insn(state);
}

static void visit_block(const struct solver *solver, uint32_t index)
{
	struct value_graph *graph = solver->graph;
	const struct block *block = &graph->cfg->blocks.items[index];
	struct value state[PLACE_LIMIT];
	bool is_first_visit = solver->status[index] == UNREACHED;
	if (graph->join_of_block[index] == NO_INDEX) {
		solver->status[index] = REACHED;
	} else {
		struct value row[PLACE_LIMIT];
		enter_join(solver, index, row);
		if (!keep_values(entry_row(graph, index), row, graph->row_size, is_first_visit))
			return;
	}
	state_from_row(graph, entry_row(graph, index), state);
	for (uint32_t insn = block->first_insn; insn < block->first_insn + block->insn_count; insn++)
		run_insn(graph, insn, state);
	size_t registers = graph->cfg->isa->register_count;
	bool changed = keep_values(exit_row(graph, index), state, registers, is_first_visit);
	changed |= keep_values(exit_row(graph, index) + registers, state + IR_REGISTER_LIMIT, graph->slots.count,
	                       is_first_visit);
	for (uint32_t i = 0; changed && i < block->successor_count; i++)
		solver->is_stale[graph->cfg->edges.items[block->first_successor + i]] = true;
}

static void add_first_nodes(struct value_graph *graph)
{
	for (uint32_t node = 0; node < FIXED_NODE_COUNT; node++)
		values_add_node(graph, KIND_FIXED, 0, NO_INDEX);
	for (uint32_t reg = 0; reg < graph->cfg->isa->register_count; reg++)
		node_at(graph, values_add_node(graph, KIND_ENTRY, 0, NO_INDEX))->place = reg;
}

static void start_graph(struct value_graph *graph, const struct cfg *cfg)
{
	*graph = (struct value_graph){.cfg = cfg, .has_fixed_addresses = image_has_fixed_addresses(cfg->image)};
	graph->op_nodes = memory_zeroed(2 * cfg->ops.count, sizeof(uint32_t));
	graph->join_of_block = memory_resize(NULL, cfg->blocks.count, sizeof(uint32_t));
	for (uint32_t block = 0; block < cfg->blocks.count; block++)
		graph->join_of_block[block] = is_join(cfg, block) ? graph->join_count++ : NO_INDEX;
	VEC_RESERVE(&graph->nodes, PLACE_LIMIT + 2 * cfg->ops.count);
	add_first_nodes(graph);
}

static void make_rows(struct value_graph *graph)
{
	size_t registers = graph->cfg->isa->register_count;
	AUTO_FREE uint32_t *earlier_merges = graph->merge_nodes;
	graph->row_size = registers + graph->slots.count;
	graph->merge_nodes = memory_zeroed(graph->join_count * graph->row_size, sizeof(uint32_t));
	for (size_t join = 0; earlier_merges && join < graph->join_count; join++)
		memcpy(graph->merge_nodes + join * graph->row_size, earlier_merges + join * registers,
		       registers * sizeof(uint32_t));
	free(graph->exit_rows);
	graph->exit_rows = memory_resize(NULL, (graph->cfg->blocks.count + graph->join_count) * graph->row_size,
	                                 sizeof(struct value));
	graph->entry_rows = exit_row(graph, (uint32_t)graph->cfg->blocks.count);
}

bool values_solve(struct value_graph *graph, const struct cfg *cfg, const struct value *slots, size_t slot_count)
{
	size_t block_count = cfg->blocks.count;
	if (!block_count || block_count * (IR_REGISTER_LIMIT + slot_count) > STATE_LIMIT)
		return false;
	/* Nodes keep their numbers from an earlier solution, since the slots are named by them. */
	if (!graph->cfg)
		start_graph(graph, cfg);
	for (size_t i = 0; i < slot_count; i++)
		VEC_PUSH(&graph->slots, slots[i]);
	make_rows(graph);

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
	state_from_row(graph, entry_row(graph, block), state);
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
	free(graph->join_of_block);
	free(graph->exit_rows);
}
