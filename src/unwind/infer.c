#include "unwind/infer.h"

#include "code/cfg.h"

/* A register holds the CFA plus a small offset, or one of these. A slot is such an offset, or UNKNOWN. */
enum { UNKNOWN = INT32_MIN, CALLER_FRAME_POINTER, RETURN_ADDRESS, REALIGNED_RECORD, OFFSET_LIMIT = 1 << 28 };

struct frame_state {
	bool is_reached;
	int32_t frame_pointer_slot, return_slot;
	int32_t registers[IR_REGISTER_LIMIT];
};

struct inference {
	const struct cfg *cfg;
	const struct unwind_abi *abi;
	struct frame_state *entering; /* Each block. */
};

static bool is_offset(int64_t value)
{
	return value > -OFFSET_LIMIT && value < OFFSET_LIMIT;
}

static int32_t value_of_sum(const struct frame_state *state, const struct ir_sum *sum)
{
	if (sum->base == IR_NO_REGISTER || sum->index != IR_NO_REGISTER || sum->space != IR_SPACE_FLAT)
		return UNKNOWN;
	int32_t base = state->registers[sum->base];
	if (!sum->constant)
		return base;
	bool stays_near = is_offset(base) && is_offset(sum->constant) && is_offset(base + sum->constant);
	return stays_near ? (int32_t)(base + sum->constant) : UNKNOWN;
}

static int32_t value_in_slot(const struct frame_state *state, int32_t slot)
{
	if (!is_offset(slot))
		return UNKNOWN;
	return slot == state->frame_pointer_slot ? CALLER_FRAME_POINTER
	       : slot == state->return_slot      ? RETURN_ADDRESS
	                                         : UNKNOWN;
}

static void store(struct frame_state *state, int32_t slot, int32_t value)
{
	if (!is_offset(slot))
		return;
	if (value == CALLER_FRAME_POINTER && state->frame_pointer_slot == UNKNOWN)
		state->frame_pointer_slot = slot;
	if (value == RETURN_ADDRESS && state->return_slot == UNKNOWN)
		state->return_slot = slot;
}

static void clobber_for_call(const struct inference *inference, struct frame_state *state)
{
	for (unsigned reg = 0; reg < GENERAL_REGISTER_LIMIT; reg++)
		if (inference->cfg->convention->clobbers >> reg & 1 || reg == inference->abi->link_register)
			state->registers[reg] = UNKNOWN;
}

/* gcc realigns the stack first, and then builds a frame record there from a copy of the return address. */
static bool sets_realigned_record(const struct unwind_abi *abi, const struct frame_state *state, const struct ir_op *op)
{
	return op->opcode == IR_SUM && op->target == abi->frame_pointer && op->sum.base == abi->stack_pointer &&
	       !op->sum.constant && state->registers[abi->stack_pointer] == UNKNOWN &&
	       state->registers[abi->frame_pointer] == CALLER_FRAME_POINTER && state->frame_pointer_slot == UNKNOWN;
}

static void run_op(const struct inference *inference, struct frame_state *state, const struct ir_op *op)
{
	if (op->opcode == IR_CALL)
		clobber_for_call(inference, state);
	if (op->opcode == IR_CALL || op->opcode == IR_JUMP || op->opcode == IR_COMPARE || op->target == IR_NO_REGISTER)
		return;
	bool has_sum = op->opcode == IR_SUM || op->opcode == IR_LOAD || op->opcode == IR_STORE;
	int32_t sum = has_sum && op->width == sizeof(uint64_t) ? value_of_sum(state, &op->sum) : UNKNOWN;
	if (op->opcode == IR_STORE)
		store(state, sum, state->registers[op->target]);
	else if (sets_realigned_record(inference->abi, state, op))
		state->registers[op->target] = REALIGNED_RECORD;
	else
		state->registers[op->target] = op->opcode == IR_LOAD ? value_in_slot(state, sum) : sum;
}

static void run_instruction(const struct inference *inference, struct frame_state *state, const struct insn *insn)
{
	for (unsigned i = 0; i < insn->op_count; i++)
		run_op(inference, state, &inference->cfg->ops.items[insn->first_op + i]);
}

static bool join_value(int32_t *into, int32_t value)
{
	bool changes = *into != value && *into != UNKNOWN;
	if (changes)
		*into = UNKNOWN;
	return changes;
}

static bool join(struct frame_state *into, const struct frame_state *state)
{
	if (!into->is_reached) {
		*into = *state;
		return true;
	}
	bool changed = join_value(&into->frame_pointer_slot, state->frame_pointer_slot);
	changed |= join_value(&into->return_slot, state->return_slot);
	for (unsigned reg = 0; reg < IR_REGISTER_LIMIT; reg++)
		changed |= join_value(&into->registers[reg], state->registers[reg]);
	return changed;
}

static struct frame_state entry_state(const struct inference *inference)
{
	const struct unwind_abi *abi = inference->abi;
	struct frame_state state = {.is_reached = true, .frame_pointer_slot = UNKNOWN, .return_slot = UNKNOWN};
	for (unsigned reg = 0; reg < IR_REGISTER_LIMIT; reg++)
		state.registers[reg] = UNKNOWN;
	state.registers[abi->stack_pointer] = -inference->cfg->isa->entry_cfa_offset;
	state.registers[abi->frame_pointer] = CALLER_FRAME_POINTER;
	if (abi->link_register == NO_LINK_REGISTER)
		state.return_slot = state.registers[abi->stack_pointer];
	else
		state.registers[abi->link_register] = RETURN_ADDRESS;
	return state;
}

/* A block is revisited only when one of its few values becomes unknown. */
static void find_fixed_point(struct inference *inference)
{
	const struct cfg *cfg = inference->cfg;
	AUTO_VEC VEC(uint32_t) pending = {0};
	inference->entering[0] = entry_state(inference);
	VEC_PUSH(&pending, 0);
	while (pending.count) {
		uint32_t index = pending.items[--pending.count];
		const struct block *block = &cfg->blocks.items[index];
		struct frame_state state = inference->entering[index];
		for (uint32_t i = 0; i < block->insn_count; i++)
			run_instruction(inference, &state, &cfg->insns.items[block->first_insn + i]);
		for (uint32_t i = 0; i < block->successor_count; i++) {
			uint32_t successor = cfg->edges.items[block->first_successor + i];
			if (join(&inference->entering[successor], &state))
				VEC_PUSH(&pending, successor);
		}
	}
}

static struct unwind_rule rule_of_state(const struct unwind_abi *abi, const struct frame_state *state, bool calls)
{
	int32_t frame_pointer = state->registers[abi->frame_pointer],
		stack_pointer = state->registers[abi->stack_pointer];
	bool return_in_register = !calls && abi->link_register != NO_LINK_REGISTER &&
	                          state->registers[abi->link_register] == RETURN_ADDRESS;
	if (frame_pointer == REALIGNED_RECORD)
		return rule_of_frame_record(true);
	int32_t base = is_offset(frame_pointer) ? frame_pointer : stack_pointer;
	if (!state->is_reached || !is_offset(base) || (!return_in_register && state->return_slot == UNKNOWN) ||
	    (frame_pointer != CALLER_FRAME_POINTER && state->frame_pointer_slot == UNKNOWN))
		return rule_ending(STACK_NO_CFI);
	return (struct unwind_rule){.kind = RULE_COMPACT,
	                            .cfa_from_frame_pointer = is_offset(frame_pointer),
	                            .cfa_offset = -base,
	                            .return_is_saved = !return_in_register,
	                            .return_offset = state->return_slot,
	                            .frame_pointer_is_saved = frame_pointer != CALLER_FRAME_POINTER,
	                            .frame_pointer_offset = state->frame_pointer_slot};
}

/* Code that nothing is known to reach, such as an exception handler, runs in the frame that the calls run in. */
static void list_rules(const struct inference *inference, inferred_rules *rules)
{
	const struct cfg *cfg = inference->cfg;
	struct frame_state state = {0};
	struct unwind_rule in_last_call = rule_ending(STACK_NO_CFI);
	for (uint32_t i = 0; i < cfg->insns.count; i++) {
		const struct insn *insn = &cfg->insns.items[i];
		uint32_t block = cfg->block_of_insn.items[i];
		if (cfg->blocks.items[block].first_insn == i)
			state = inference->entering[block];
		struct unwind_rule rule = rule_of_state(inference->abi, &state, false);
		if (!state.is_reached && in_last_call.cfa_from_frame_pointer && insn->flow != FLOW_RETURN)
			rule = in_last_call;
		VEC_PUSH(rules, (struct inferred_rule){insn->address.value, rule});
		if (state.is_reached && (insn->flow == FLOW_CALL || insn->flow == FLOW_INDIRECT_CALL)) {
			in_last_call = rule_of_state(inference->abi, &state, true);
			VEC_PUSH(rules, (struct inferred_rule){insn->address.value + 1, in_last_call});
		}
		run_instruction(inference, &state, insn);
	}
}

void rules_infer(struct image *image, const struct symbol *symbol, inferred_rules *rules)
{
	struct cfg *cfg = cfg_build(image, cfg_function_of(image, symbol));
	if (cfg && cfg->blocks.count) {
		AUTO_FREE struct frame_state *entering = memory_zeroed(cfg->blocks.count, sizeof(*entering));
		struct inference inference = {cfg, unwind_abi_for(cfg->isa->arch), entering};
		find_fixed_point(&inference);
		list_rules(&inference, rules);
	}
	cfg_free(cfg);
}
