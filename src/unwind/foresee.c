#include "unwind/foresee.h"

#include "base/vec.h"
#include "isa/isa.h"

enum { STEP_LIMIT = 256, OFFSET_LIMIT = 1 << 28 };

/* In terms of a register as it is at the start of the path. */
struct value {
	enum { VALUE_UNKNOWN, VALUE_SUM, VALUE_LOADED } kind;
	uint8_t base;
	int32_t offset;
};

struct path {
	link_addr address;
	struct value registers[IR_REGISTER_LIMIT];
	struct value frame_pointer_slot, link_slot; /* Where the path itself has saved their first values. */
};

struct search {
	struct image *image;
	const struct isa *isa;
	const struct unwind_abi *abi;
	VEC(struct path) pending;
	VEC(link_addr) targets;
};

static struct value first_value(uint8_t reg)
{
	return (struct value){VALUE_SUM, reg};
}

static bool is_same(struct value a, struct value b)
{
	return a.kind != VALUE_UNKNOWN && a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

static bool is_near(int64_t offset)
{
	return offset > -OFFSET_LIMIT && offset < OFFSET_LIMIT;
}

static struct value value_of_sum(const struct path *path, const struct ir_sum *sum)
{
	if (sum->base == IR_NO_REGISTER || sum->index != IR_NO_REGISTER || sum->space != IR_SPACE_FLAT)
		return (struct value){VALUE_UNKNOWN};
	struct value value = path->registers[sum->base];
	if (sum->constant &&
	    (value.kind != VALUE_SUM || !is_near(sum->constant) || !is_near(value.offset + sum->constant)))
		return (struct value){VALUE_UNKNOWN};
	value.offset += (int32_t)sum->constant;
	return value;
}

static struct value value_at(const struct unwind_abi *abi, const struct path *path, struct value slot)
{
	if (is_same(slot, path->frame_pointer_slot))
		return first_value(abi->frame_pointer);
	if (is_same(slot, path->link_slot))
		return first_value(abi->link_register);
	slot.kind = slot.kind == VALUE_SUM ? VALUE_LOADED : VALUE_UNKNOWN;
	return slot;
}

static void run_op(const struct unwind_abi *abi, struct path *path, const struct ir_op *op)
{
	if (op->opcode == IR_CALL || op->opcode == IR_JUMP || op->opcode == IR_COMPARE || op->target == IR_NO_REGISTER)
		return;
	bool has_sum = op->opcode == IR_SUM || op->opcode == IR_LOAD || op->opcode == IR_STORE;
	struct value sum =
		has_sum && op->width == sizeof(uint64_t) ? value_of_sum(path, &op->sum) : (struct value){VALUE_UNKNOWN};
	struct value *target = &path->registers[op->target];
	if (op->opcode != IR_STORE)
		*target = op->opcode == IR_LOAD ? value_at(abi, path, sum) : sum;
	else if (is_same(*target, first_value(abi->frame_pointer)))
		path->frame_pointer_slot = sum;
	else if (is_same(*target, first_value(abi->link_register)))
		path->link_slot = sum;
}

/* Whether the caller's value of the register is in it already, or at `*offset` from the CFA. */
static bool find_saved(const struct path *path, uint8_t reg, struct value cfa, int32_t *offset)
{
	struct value value = path->registers[reg];
	*offset = value.kind == VALUE_LOADED ? value.offset - cfa.offset : 0;
	return is_same(value, first_value(reg)) || (value.base == cfa.base && *offset < 0);
}

static bool rule_at_return(const struct search *search, const struct path *path, struct unwind_rule *rule)
{
	const struct unwind_abi *abi = search->abi;
	struct value cfa = path->registers[abi->stack_pointer];
	if (cfa.kind != VALUE_SUM || cfa.offset < 0 ||
	    (cfa.base != abi->stack_pointer && cfa.base != abi->frame_pointer))
		return false;
	cfa.offset += search->isa->entry_cfa_offset;
	int32_t return_offset = -search->isa->entry_cfa_offset, frame_pointer_offset;
	if (!find_saved(path, abi->frame_pointer, cfa, &frame_pointer_offset) ||
	    (abi->link_register != NO_LINK_REGISTER && !find_saved(path, abi->link_register, cfa, &return_offset)))
		return false;
	*rule = (struct unwind_rule){.kind = RULE_COMPACT,
	                             .cfa_from_frame_pointer = cfa.base == abi->frame_pointer,
	                             .cfa_offset = cfa.offset,
	                             .return_is_saved = return_offset != 0,
	                             .return_offset = return_offset,
	                             .frame_pointer_is_saved = frame_pointer_offset != 0,
	                             .frame_pointer_offset = frame_pointer_offset,
	                             .is_foreseen = true};
	return true;
}

static void add_target(struct search *search, struct path path, link_addr target)
{
	VEC_EACH (known, &search->targets)
		if (known->value == target.value)
			return;
	path.address = target;
	VEC_PUSH(&search->targets, target);
	VEC_PUSH(&search->pending, path);
}

/* Moves the last of the pending paths on by one instruction. True where it returns, and so gives the rule. */
static bool step(struct search *search, struct unwind_rule *rule)
{
	struct path path = search->pending.items[--search->pending.count];
	struct span code = image_bytes(search->image, path.address);
	struct lifted lifted;
	if (!code.size || !search->isa->lift(code, path.address, &lifted))
		return false;
	const struct insn *insn = &lifted.insn;
	if (insn->flow == FLOW_RETURN)
		return rule_at_return(search, &path, rule);
	for (unsigned i = 0; i < insn->op_count; i++)
		run_op(search->abi, &path, &lifted.ops[i]);
	if (insn->flow == FLOW_JUMP || insn->flow == FLOW_BRANCH)
		add_target(search, path, insn->target);
	path.address.value += insn->length;
	if (insn->flow == FLOW_NEXT || insn->flow == FLOW_BRANCH)
		VEC_PUSH(&search->pending, path);
	return false;
}

bool rule_foresee(struct image *image, link_addr address, struct unwind_rule *rule)
{
	struct search search = {image, isa_for(image_arch(image)), unwind_abi_for(image_arch(image))};
	struct path start = {0};
	for (unsigned reg = 0; reg < search.abi->register_count; reg++)
		start.registers[reg] = first_value((uint8_t)reg);
	add_target(&search, start, address);
	bool is_found = false;
	for (unsigned steps = 0; !is_found && search.pending.count && steps < STEP_LIMIT; steps++)
		is_found = step(&search, rule);
	VEC_FREE(&search.pending);
	VEC_FREE(&search.targets);
	return is_found;
}
