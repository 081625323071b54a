#include "isa/isa.h"

#include "isa/arm64.h"
#include "isa/x86.h"

const struct isa *isa_for(enum arch arch)
{
	return arch == ARCH_X86_64 ? &isa_x86_64 : arch == ARCH_ARM64 ? &isa_arm64 : NULL;
}

static bool even_condition_holds(const struct isa *isa, enum condition condition, uint64_t flags)
{
	bool below = ((flags & isa->flags.carry) != 0) != isa->flags.borrow_clears_carry;
	bool zero = flags & isa->flags.zero, sign = flags & isa->flags.sign, overflow = flags & isa->flags.overflow;
	switch (condition) {
	case CONDITION_OVERFLOW:
		return overflow;
	case CONDITION_BELOW:
		return below;
	case CONDITION_EQUAL:
		return zero;
	case CONDITION_NOT_ABOVE:
		return below || zero;
	case CONDITION_NEGATIVE:
		return sign;
	case CONDITION_PARITY:
		return flags & isa->flags.parity;
	case CONDITION_LESS:
		return sign != overflow;
	default:
		return zero || sign != overflow;
	}
}

bool isa_condition_holds(const struct isa *isa, enum condition condition, uint64_t flags)
{
	return even_condition_holds(isa, condition & ~1U, flags) != (bool)(condition & 1);
}

uint32_t isa_written_registers(const struct ir_op *ops, size_t count, uint32_t call_clobbers)
{
	uint32_t written = 0;
	for (size_t i = 0; i < count; i++) {
		if (ops[i].opcode == IR_CALL)
			written |= call_clobbers;
		else if (ops[i].opcode != IR_STORE && ops[i].target < GENERAL_REGISTER_LIMIT)
			written |= 1U << ops[i].target;
	}
	return written;
}
