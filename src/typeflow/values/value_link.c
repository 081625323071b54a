/* Notes, in a solved graph, where each value is used, which nodes matter, and how each number varies. */
#include "typeflow/stride.h"
#include "typeflow/values/values.h"

/* A stride shrinks a few times at most; one that still changes then is taken for 1. */
enum { CONGRUENCE_ROUNDS = 8 };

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
	const struct convention *convention = graph->cfg->convention;
	struct call call = {.insn = insn,
	                    .in_return_register = state[convention->result_registers[0]],
	                    .result_address = state[convention->result_address_register]};
	if (through != IR_NO_REGISTER)
		call.target = state[through];
	for (unsigned i = 0; i < convention->argument_count; i++)
		call.arguments[i] = state[convention->argument_registers[i]];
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

static void note_insn(struct value_graph *graph, uint32_t index, struct value *state)
{
	const struct insn *insn = &graph->cfg->insns.items[index];
	note_accesses(graph, index, state);
	if (insn->is_tail_call && insn->flow != FLOW_INDIRECT_JUMP)
		note_call(graph, index, IR_NO_REGISTER, state);
	if (insn->flow == FLOW_RETURN)
		VEC_PUSH(&graph->meetings,
		         (struct meeting){
				 state[graph->cfg->convention->result_registers[0]], {0}, index, MEETING_RETURN});
	for (uint32_t op = insn->first_op; op < insn->first_op + insn->op_count; op++)
		note_op(graph, index, op, state);
	values_end_insn(state);
}

static void note_insns(struct value_graph *graph)
{
	const struct cfg *cfg = graph->cfg;
	struct value state[PLACE_LIMIT];
	for (uint32_t insn = 0; insn < cfg->insns.count;) {
		const struct block *block = &cfg->blocks.items[cfg->block_of_insn.items[insn]];
		values_state_before(graph, insn, state);
		for (; insn < block->first_insn + block->insn_count; insn++)
			if (!block->is_padding)
				note_insn(graph, insn, state);
	}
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
			struct value value = values_at_exit(graph, from, merge->place);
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

static uint32_t position_of(const struct cfg *cfg, const uint32_t *block_starts, const struct node *node)
{
	return block_starts[node->block] +
	       (node->insn == NO_INDEX ? 0 : 1 + node->insn - cfg->blocks.items[node->block].first_insn);
}

/* A counting sort by block, then by instruction, then by number. A block's merges come first. */
static void sort_needed(struct value_graph *graph)
{
	const struct cfg *cfg = graph->cfg;
	AUTO_FREE uint32_t *block_starts = memory_zeroed(cfg->blocks.count + 1, sizeof(uint32_t));
	for (size_t i = 0; i < cfg->blocks.count; i++)
		block_starts[i + 1] = block_starts[i] + 1 + cfg->blocks.items[i].insn_count;
	size_t position_count = block_starts[cfg->blocks.count];
	AUTO_FREE uint32_t *starts = memory_zeroed(position_count + 1, sizeof(uint32_t));
	VEC_EACH (id, &graph->order)
		starts[position_of(cfg, block_starts, node_at(graph, *id)) + 1]++;
	for (size_t i = 0; i < position_count; i++)
		starts[i + 1] += starts[i];
	for (uint32_t id = 0; id < graph->nodes.count; id++)
		if (node_at(graph, id)->is_needed)
			graph->order.items[starts[position_of(cfg, block_starts, node_at(graph, id))]++] = id;
}

static const struct congruence anything = {0, 1};

static struct congruence congruence_of(const struct value_graph *graph, struct value value)
{
	struct congruence known = node_at(graph, value.node)->congruence;
	known.residue = wrapping_add(known.residue, value.offset);
	return known;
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
		all.is_counter &= one.is_counter;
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
			stride_with(operand.stride, wrapping_multiply(index.stride, node->constant)),
			operand.is_counter && index.is_counter};
	case KIND_MERGE:
		return merged_congruence(graph, node, seen);
	case KIND_NUMBER:
		/* A narrow number may have wrapped. */
		if (!operand.is_counter || operand.residue != (int16_t)operand.residue)
			return (struct congruence){offset_modulo(operand.residue, operand.stride), operand.stride};
		return operand;
	case KIND_AND:
		return node->constant
		               ? (struct congruence){0, stride_with(0, node->constant &
		                                                               wrapping_subtract(0, node->constant))}
		               : anything;
	default:
		return id == NODE_ZERO ? (struct congruence){0, 0, true} : anything;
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
			if (seen[*id] && old->is_counter <= new.is_counter &&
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
	VEC_RESERVE(&graph->uses, graph->cfg->accesses.count);
	note_insns(graph);
	need(graph, NODE_ZERO);
	find_needed(graph);
	sort_needed(graph);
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
