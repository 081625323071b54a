#include "unwind/step.h"

#include "debuginfo/cfi/cfi_expression.h"

enum {
	WORD = sizeof(uint64_t),
	FRAME_SIZE_LIMIT = 1 << 26, /* An address farther above the copy is garbage, not the rest of the stack. */
	SIGNAL_FRAME_SIZE_LIMIT = 1 << 15, /* With every register that a CPU has. */
	STACK_SWITCH_LIMIT = 4,
	RED_ZONE_SIZE = 128, /* What x86-64's ABI lets a function use below the stack pointer. */
};

static bool is_known(const struct registers *registers, uint64_t reg)
{
	return reg < GENERAL_REGISTER_LIMIT && registers->known >> reg & 1;
}

static enum stack_end why_unreadable(const struct frame_walk *walk, uint64_t address)
{
	if (walk->stack_switches)
		return STACK_OTHER_STACK;
	return address - walk->stack_start < FRAME_SIZE_LIMIT ? STACK_CUT : STACK_BAD_FRAME;
}

static inline bool read_stack(struct frame_walk *walk, uint64_t address, size_t size, uint64_t *value)
{
	uint64_t offset = address - walk->stack_start;
	if (offset >= walk->stack.size || walk->stack.size - offset < size)
		return walk_stop(walk, why_unreadable(walk, address));
	*value = 0;
	memcpy(value, walk->stack.bytes + offset, size);
	return true;
}

/* Compilers leave a register's rule in place after an epilogue has popped it, and the copy starts above its slot. */
static bool was_popped(const struct frame_walk *walk, uint64_t slot)
{
	return walk->is_interrupted && slot < walk->stack_start && walk->floor == walk->stack_start;
}

/* Only an interrupted function can be without a frame. */
static bool moves_outwards(const struct frame_walk *walk, uint64_t cfa)
{
	return cfa > walk->floor || (cfa == walk->floor && walk->is_interrupted);
}

/* arm64 code keeps its CFA relative to the stack pointer even where the frame pointer could give it. */
static bool find_cfa(struct frame_walk *walk, const struct unwind_rule *rule, uint64_t *cfa)
{
	const struct registers *registers = &walk->registers;
	unsigned frame_pointer = walk->abi->frame_pointer;
	unsigned base = rule->cfa_from_frame_pointer ? frame_pointer : walk->abi->stack_pointer;
	if (is_known(registers, base))
		*cfa = registers->values[base] + (uint64_t)rule->cfa_offset;
	else if (is_known(registers, frame_pointer) && rule->frame_pointer_is_saved &&
	         walk->abi->link_register != NO_LINK_REGISTER)
		*cfa = registers->values[frame_pointer] - (uint64_t)rule->frame_pointer_offset;
	else
		return walk_stop(walk, rule->cfa_from_frame_pointer ? STACK_NO_REGISTER : STACK_NO_CFI);
	return moves_outwards(walk, *cfa) || walk_stop(walk, STACK_BAD_FRAME);
}

bool step_compact(struct frame_walk *walk, const struct unwind_rule *rule)
{
	const struct unwind_abi *abi = walk->abi;
	struct registers *registers = &walk->registers;
	uint64_t cfa;
	if (!find_cfa(walk, rule, &cfa))
		return false;
	if (rule->return_is_saved) {
		if (!read_stack(walk, cfa + (uint64_t)rule->return_offset, WORD, &registers->pc))
			return false;
	} else if (is_known(registers, abi->link_register)) {
		registers->pc = registers->values[abi->link_register];
	} else {
		return walk_stop(walk, walk->is_interrupted ? STACK_NO_REGISTER : STACK_BAD_FRAME);
	}
	registers->known &= 1U << abi->frame_pointer;
	uint64_t slot = cfa + (uint64_t)rule->frame_pointer_offset;
	if (rule->frame_pointer_is_saved && !was_popped(walk, slot))
		registers->known = (uint32_t)read_stack(walk, slot, WORD, &registers->values[abi->frame_pointer])
		                   << abi->frame_pointer;
	if (!rule->loses_stack_pointer)
		registers->known |= 1U << abi->stack_pointer;
	registers->values[abi->stack_pointer] = walk->floor = cfa;
	walk->is_interrupted = false;
	return true;
}

static bool read_register(void *context, uint64_t reg, uint64_t *value)
{
	struct frame_walk *walk = context;
	unsigned pc_column = walk->abi->register_count;
	if (reg != pc_column && !is_known(&walk->registers, reg))
		return walk_stop(walk, STACK_NO_REGISTER);
	*value = reg == pc_column ? walk->registers.pc : walk->registers.values[reg];
	return true;
}

static bool read_memory(void *context, uint64_t address, size_t size, uint64_t *value)
{
	struct frame_walk *walk = context;
	if (!was_popped(walk, address) || walk->stack_start - address > RED_ZONE_SIZE)
		return read_stack(walk, address, size, value);
	*value = walk->red_zone_word;
	return (walk->red_zone_word && size == WORD) || walk_stop(walk, STACK_RED_ZONE);
}

/* The value of a rule, or for the "at" kinds the address of its slot. `cfa` is NULL for the CFA's own rule. */
static bool evaluate(struct frame_walk *walk, const struct cfi_rule *rule, const uint64_t *cfa, uint64_t *value)
{
	if (rule->kind == CFI_AT_EXPRESSION || rule->kind == CFI_IS_EXPRESSION) {
		struct cfi_frame_access access = {read_register, read_memory, walk};
		enum cfi_outcome outcome =
			cfi_evaluate((struct span){rule->expression, rule->expression_size}, &access, cfa, value);
		return outcome == CFI_INVALID_EXPRESSION ? walk_stop(walk, STACK_BAD_CFI) : outcome == CFI_EVALUATED;
	}
	if (rule->kind != CFI_IN_REGISTER && cfa)
		*value = *cfa;
	else if (!read_register(walk, rule->reg, value))
		return false;
	*value += (uint64_t)rule->offset;
	return true;
}

static bool recover(struct frame_walk *walk, const struct cfi_row *row, unsigned column, uint64_t cfa, uint64_t *value)
{
	const struct cfi_rule *rule = &row->columns[column];
	if (rule->kind == CFI_UNDEFINED)
		return walk_stop(walk, STACK_BAD_CFI);
	if (rule->kind == CFI_SAME_VALUE && column == walk->abi->stack_pointer) {
		*value = cfa;
		return true;
	}
	if (rule->kind == CFI_SAME_VALUE)
		return column < walk->abi->register_count ? read_register(walk, column, value)
		                                          : walk_stop(walk, STACK_BAD_CFI);
	if (!evaluate(walk, rule, &cfa, value))
		return false;
	if (rule->kind != CFI_AT_OFFSET && rule->kind != CFI_AT_EXPRESSION)
		return true;
	if (was_popped(walk, *value) && column != row->return_column)
		return read_register(walk, column, value);
	return read_stack(walk, *value, WORD, value);
}

static bool enter_interrupted(struct frame_walk *walk, const struct registers *interrupted)
{
	uint64_t stack_pointer = interrupted->values[walk->abi->stack_pointer];
	bool same_stack = stack_pointer > walk->floor && stack_pointer - walk->floor < SIGNAL_FRAME_SIZE_LIMIT;
	if (!same_stack && ++walk->stack_switches > STACK_SWITCH_LIMIT)
		return walk_stop(walk, STACK_BAD_FRAME);
	walk->registers = *interrupted;
	walk->floor = stack_pointer;
	walk->is_interrupted = true;
	return true;
}

bool step_full(struct frame_walk *walk, const struct cfi_row *row)
{
	const struct unwind_abi *abi = walk->abi;
	struct registers caller = {0};
	uint64_t cfa;
	if (!evaluate(walk, &row->cfa, NULL, &cfa))
		return false;
	for (unsigned reg = 0; reg < abi->register_count; reg++)
		caller.known |= (uint32_t)recover(walk, row, reg, cfa, &caller.values[reg]) << reg;
	if (!recover(walk, row, row->return_column, cfa, &caller.pc) ||
	    !recover(walk, row, abi->stack_pointer, cfa, &caller.values[abi->stack_pointer]))
		return false;
	if (row->is_signal_frame)
		return enter_interrupted(walk, &caller);
	if (!moves_outwards(walk, caller.values[abi->stack_pointer]))
		return walk_stop(walk, STACK_BAD_FRAME);
	if (abi->link_register != NO_LINK_REGISTER)
		caller.known &= ~(1U << abi->link_register);
	walk->registers = caller;
	walk->floor = caller.values[abi->stack_pointer];
	walk->is_interrupted = false;
	return true;
}

bool step_signal(struct frame_walk *walk)
{
	const struct unwind_abi *abi = walk->abi;
	struct registers interrupted = {.known = (uint32_t)(((uint64_t)1 << abi->register_count) - 1)};
	uint64_t context;
	if (!read_register(walk, abi->stack_pointer, &context))
		return false;
	context += abi->signal_context;
	for (unsigned reg = 0; reg < abi->register_count; reg++)
		if (!read_stack(walk, context + (uint64_t)abi->signal_slots[reg] * WORD, WORD,
		                &interrupted.values[reg]))
			return false;
	return read_stack(walk, context + (uint64_t)abi->signal_pc_slot * WORD, WORD, &interrupted.pc) &&
	       enter_interrupted(walk, &interrupted);
}
