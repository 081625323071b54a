/* Notes, in a solved graph, where each value is used, which nodes matter, and how each number varies. */
#include "typeflow/stride.h"
#include "typeflow/values.h"

enum { WORD = 8, CONGRUENCE_ROUNDS = 8 };

static void note_accesses(struct value_graph *graph, uint32_t index, const struct value *state)
{
	const struct insn *insn = &graph->cfg->insns.items[index];
	for (uint32_t access = insn->first_access; access < insn->first_access + insn->access_count; access++) {
		const struct ir_access *operand = &graph->cfg->accesses.items[access];
		struct value address = graph->addresses[access] = values_sum(graph, &operand->address, index, state);
		if (operand->role != ACCESS_EXPLICIT || node_is_anchor(graph, address.node))
			continue;
		struct node *node = node_at(graph, address.node);
		VEC_PUSH(&graph->uses, (struct use){address.offset, index, access, NODE_UNDEFINED, node->first_use});
		node->first_use = (uint32_t)graph->uses.count - 1;
	}
}

static void note_call(struct value_graph *graph, uint32_t insn, uint8_t through, const struct value *state)
{
	const struct isa *isa = graph->cfg->isa;
	struct call call = {.insn = insn,
	                    .in_return_register = state[isa->return_register],
	                    .result_address = state[isa->result_address_register]};
	if (through != IR_NO_REGISTER)
		call.target = state[through];
	for (unsigned i = 0; i < isa->argument_register_count; i++)
		call.arguments[i] = state[isa->argument_registers[i]];
	VEC_PUSH(&graph->calls, call);
}

static void note_before(struct value_graph *graph, uint32_t insn, const struct ir_op *op, const struct value *state)
{
	bool is_tail_call = graph->cfg->insns.items[insn].is_tail_call;
	if (op->opcode == IR_CALL || (op->opcode == IR_JUMP && is_tail_call))
		note_call(graph, insn, op->sum.base, state);
	else if (op->opcode == IR_STORE && op->width == WORD && op->target != IR_NO_REGISTER)
		VEC_PUSH(&graph->meetings, (struct meeting){state[op->target], values_sum(graph, &op->sum, insn, state),
		                                            insn, MEETING_STORE});
	else if (op->opcode == IR_COMPARE && op->width == WORD && op->sum.base != IR_NO_REGISTER &&
	         op->sum.index != IR_NO_REGISTER)
		VEC_PUSH(&graph->meetings,
		         (struct meeting){state[op->sum.base], state[op->sum.index], insn, MEETING_COMPARE});
}

static void note_selection(struct value_graph *graph, uint32_t insn, uint32_t node, const struct value choices[2])
{
	node_at(graph, node)->first_input = (uint32_t)graph->inputs.count;
	node_at(graph, node)->input_count = 2;
	for (unsigned i = 0; i < 2; i++)
		VEC_PUSH(&graph->inputs, (struct merge_input){choices[i], insn});
}

static void note_op(struct value_graph *graph, uint32_t insn, uint32_t index, struct value *state)
{
	const struct ir_op *op = &graph->cfg->ops.items[index];
	struct value zero = {0, NODE_ZERO};
	struct value choices[2] = {op->sum.base == IR_NO_REGISTER ? zero : state[op->sum.base],
	                           op->sum.index == IR_NO_REGISTER ? zero : state[op->sum.index]};
	note_before(graph, insn, op, state);
	values_step(graph, insn, index, state);
	uint32_t made = graph->op_nodes[2 * (size_t)index];
	if (op->target == IR_NO_REGISTER || !made || state[op->target].node != made)
		return;
	if (op->opcode == IR_SELECT && node_at(graph, made)->kind == KIND_MERGE)
		note_selection(graph, insn, made, choices);
	struct use *use = graph->uses.count ? VEC_LAST(&graph->uses) : NULL;
	if (op->opcode == IR_LOAD && use && use->insn == insn && graph->cfg->accesses.items[use->access].width == WORD)
		use->loaded = made;
}

static void note_insn(void *context, uint32_t index, const struct value *before)
{
	struct value_graph *graph = context;
	const struct insn *insn = &graph->cfg->insns.items[index];
	struct value state[PLACE_LIMIT];
	note_accesses(graph, index, before);
	if (insn->is_tail_call && insn->flow != FLOW_INDIRECT_JUMP)
		note_call(graph, index, IR_NO_REGISTER, before);
	if (insn->flow == FLOW_RETURN)
		VEC_PUSH(&graph->meetings,
		         (struct meeting){before[graph->cfg->isa->return_register], {0}, index, MEETING_RETURN});
	memcpy(state, before, graph->place_count * sizeof(*state));
	for (uint32_t op = insn->first_op; op < insn->first_op + insn->op_count; op++)
		note_op(graph, index, op, state);
}

/* A hub has no instructions, so what passes through it is handed over at the end of its dominator. */
static uint32_t last_insn_of(const struct cfg *cfg, uint32_t index)
{
	while (!cfg->blocks.items[index].insn_count && cfg->blocks.items[index].dominator != NO_INDEX)
		index = cfg->blocks.items[index].dominator;
	const struct block *block = &cfg->blocks.items[index];
	return block->insn_count ? block->first_insn + block->insn_count - 1 : 0;
}

static void gather_inputs(struct value_graph *graph, struct node *merge)
{
	const struct cfg *cfg = graph->cfg;
	const struct block *block = &cfg->blocks.items[merge->block];
	merge->first_input = (uint32_t)graph->inputs.count;
	if (merge->block == 0 && merge->place < cfg->isa->register_count)
		VEC_PUSH(&graph->inputs, (struct merge_input){{0, FIXED_NODE_COUNT + merge->place}, block->first_insn});
	/* Forward edges first: the first input gives a loop's starting offset. */
	for (int from_back_edges = 0; from_back_edges < 2; from_back_edges++) {
		for (uint32_t i = 0; i < block->predecessor_count; i++) {
			uint32_t from = cfg->edges.items[block->first_predecessor + i];
			struct value value = graph->exit_states[from * graph->place_count + merge->place];
			bool repeats = graph->inputs.count > merge->first_input &&
			               value_equals(VEC_LAST(&graph->inputs)->value, value);
			if ((from >= merge->block) == from_back_edges && value.node != NODE_UNDEFINED && !repeats)
				VEC_PUSH(&graph->inputs, (struct merge_input){value, last_insn_of(cfg, from)});
		}
	}
	merge->input_count = (uint32_t)graph->inputs.count - merge->first_input;
}

static void need(struct value_graph *graph, uint32_t node)
{
	if (node_at(graph, node)->is_needed)
		return;
	node_at(graph, node)->is_needed = true;
	VEC_PUSH(&graph->order, node);
}

static void find_needed(struct value_graph *graph)
{
	for (size_t access = 0; access < graph->cfg->accesses.count; access++)
		need(graph, graph->addresses[access].node);
	VEC_EACH (meeting, &graph->meetings) {
		need(graph, meeting->value.node);
		need(graph, meeting->other.node);
	}
	VEC_EACH (call, &graph->calls) {
		need(graph, call->target.node);
		for (size_t i = 0; i < COUNT_OF(call->arguments); i++)
			need(graph, call->arguments[i].node);
	}
	for (size_t i = 0; i < graph->order.count; i++) {
		struct node *node = node_at(graph, graph->order.items[i]);
		if (node->kind == KIND_MERGE && node->insn == NO_INDEX)
			gather_inputs(graph, node);
		for (uint32_t input = 0; input < node->input_count; input++)
			need(graph, graph->inputs.items[node->first_input + input].value.node);
		need(graph, node->operand.node);
		need(graph, node->index);
	}
}

static int by_position(const void *left, const void *right, void *context)
{
	uint32_t left_id = *(const uint32_t *)left, right_id = *(const uint32_t *)right;
	const struct node *a = node_at(context, left_id), *b = node_at(context, right_id);
	if (a->block != b->block)
		return COMPARE(a->block, b->block);
	/* NO_INDEX wraps to 0, which puts a block's merges first. */
	return a->insn != b->insn ? COMPARE(a->insn + 1, b->insn + 1) : COMPARE(left_id, right_id);
}

static const struct congruence anything = {0, 1};

static struct congruence congruence_of(const struct value_graph *graph, struct value value)
{
	struct congruence known = node_at(graph, value.node)->congruence;
	return (struct congruence){wrapping_add(known.residue, value.offset), known.stride};
}

static struct congruence merged_congruence(const struct value_graph *graph, const struct node *node, const bool *seen)
{
	struct congruence all = anything;
	bool is_first = true;
	for (uint32_t i = 0; i < node->input_count; i++) {
		struct value input = graph->inputs.items[node->first_input + i].value;
		if (!seen[input.node])
			continue;
		struct congruence one = congruence_of(graph, input);
		if (is_first)
			all = one;
		all.stride =
			stride_with(stride_with(all.stride, one.stride), wrapping_subtract(one.residue, all.residue));
		is_first = false;
	}
	return all;
}

static struct congruence derive_congruence(const struct value_graph *graph, uint32_t id, const bool *seen)
{
	const struct node *node = node_at(graph, id);
	struct congruence operand = congruence_of(graph, node->operand),
			  index = node_at(graph, node->index)->congruence;
	switch ((enum node_kind)node->kind) {
	case KIND_SUM:
		return (struct congruence){
			wrapping_add(operand.residue, wrapping_multiply(index.residue, node->constant)),
			stride_with(operand.stride, wrapping_multiply(index.stride, node->constant))};
	case KIND_MERGE:
		return merged_congruence(graph, node, seen);
	case KIND_NUMBER:
		return (struct congruence){offset_modulo(operand.residue, operand.stride), operand.stride};
	case KIND_AND:
		return node->constant
		               ? (struct congruence){0, stride_with(0, node->constant &
		                                                               wrapping_subtract(0, node->constant))}
		               : anything;
	default:
		return id == NODE_ZERO ? (struct congruence){0, 0} : anything;
	}
}

static void find_congruences(struct value_graph *graph)
{
	AUTO_FREE bool *seen = memory_zeroed(graph->nodes.count, sizeof(*seen));
	VEC_EACH (node, &graph->nodes)
		node->congruence = anything;
	bool changed = true;
	for (unsigned round = 0; changed; round++) {
		changed = false;
		VEC_EACH (id, &graph->order) {
			struct congruence *old = &node_at(graph, *id)->congruence,
					  new = derive_congruence(graph, *id, seen);
			if (seen[*id] &&
			    (old->stride == 1 || (old->stride == new.stride && old->residue == new.residue)))
				continue;
			*old = round < CONGRUENCE_ROUNDS ? new : anything;
			seen[*id] = changed = true;
		}
	}
}

void values_link(struct value_graph *graph)
{
	graph->addresses = memory_zeroed(graph->cfg->accesses.count, sizeof(*graph->addresses));
	values_walk(graph, note_insn, graph);
	need(graph, NODE_ZERO);
	find_needed(graph);
	qsort_r(graph->order.items, graph->order.count, sizeof(*graph->order.items), by_position, graph);
	find_congruences(graph);
}

static int by_insn(const void *insn, const void *call)
{
	return COMPARE(*(const uint32_t *)insn, ((const struct call *)call)->insn);
}

const struct call *values_call_at(const struct value_graph *graph, uint32_t insn)
{
	return graph->calls.count ? bsearch(&insn, graph->calls.items, graph->calls.count, sizeof(struct call), by_insn)
	                          : NULL;
}
