#include "isa/instruction_effect.h"

#include <Zydis/Zydis.h>

enum { ARITHMETIC_FLAGS = 0x8d5, LEGACY_VECTOR_COUNT = 16 };

static register_set members_of(ZydisRegister name)
{
	unsigned number = (uint8_t)ZydisRegisterGetId(name);
	switch (ZydisRegisterGetClass(name)) {
	case ZYDIS_REGCLASS_GPR8:
	case ZYDIS_REGCLASS_GPR16:
	case ZYDIS_REGCLASS_GPR32:
	case ZYDIS_REGCLASS_GPR64:
		return register_run(
			ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name) - ZYDIS_REGISTER_RAX, 1);
	case ZYDIS_REGCLASS_MASK:
		return register_run(SET_MASKS + number, 1);
	case ZYDIS_REGCLASS_XMM:
		return register_run(SET_VECTORS + number, 1);
	case ZYDIS_REGCLASS_YMM:
	case ZYDIS_REGCLASS_ZMM:
		return register_run(SET_VECTORS + number, 1) | register_run(SET_UPPER_VECTORS + number, 1);
	default:
		return 0;
	}
}

static register_set overwritten_by(const ZydisDecodedInstruction *instruction, const ZydisDecodedOperand *operand)
{
	register_set members = members_of(operand->reg.value);
	if (!(operand->actions & ZYDIS_OPERAND_ACTION_WRITE))
		return 0;
	switch (ZydisRegisterGetClass(operand->reg.value)) {
	case ZYDIS_REGCLASS_GPR8:
	case ZYDIS_REGCLASS_GPR16:
		return 0;
	case ZYDIS_REGCLASS_XMM:
		if (instruction->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
			return members | members << (SET_UPPER_VECTORS - SET_VECTORS);
		return operand->size == 128 ? members : 0;
	default:
		return members;
	}
}

static void add_register(const ZydisDecodedInstruction *instruction, const ZydisDecodedOperand *operand,
                         struct instruction_effect *effect)
{
	register_set members = members_of(operand->reg.value);
	bool is_written = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
	bool is_stack_pointer = members == members_of(ZYDIS_REGISTER_RSP);
	effect->moves_stack |= is_stack_pointer && is_written;
	/* What is pushed does not flow into the stack pointer, and k0 as a mask stands for none. */
	if ((is_stack_pointer && operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN) ||
	    (operand->encoding == ZYDIS_OPERAND_ENCODING_MASK && operand->reg.value == ZYDIS_REGISTER_K0))
		return;
	effect->reads |= operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ ? members : 0;
	effect->writes |= is_written ? members : 0;
	effect->overwrites |= overwritten_by(instruction, operand);
}

static void add_memory(const ZydisDecodedOperand *operand, struct instruction_effect *effect)
{
	register_set parts = members_of(operand->mem.base) | members_of(operand->mem.index);
	if (operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN) {
		effect->reads |= parts;
		return;
	}
	effect->addresses |= parts;
	effect->loads |= (operand->actions & (ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_CONDWRITE)) != 0;
	effect->stores |= (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
}

static void add_flags(const ZydisDecodedInstruction *instruction, struct instruction_effect *effect)
{
	const ZydisAccessedFlags *flags = instruction->cpu_flags;
	if (!flags)
		return;
	uint32_t changed = (flags->modified | flags->set_0 | flags->set_1 | flags->undefined) & ARITHMETIC_FLAGS;
	/* With a count of 0 these change none. */
	bool may_keep = instruction->meta.category == ZYDIS_CATEGORY_SHIFT || effect->steers;
	effect->reads |= flags->tested & ARITHMETIC_FLAGS ? register_run(SET_FLAGS, 1) : 0;
	effect->writes |= changed ? register_run(SET_FLAGS, 1) : 0;
	effect->overwrites |= changed == ARITHMETIC_FLAGS && !may_keep ? register_run(SET_FLAGS, 1) : 0;
}

/* As "pxor %xmm0, %xmm0" does. */
static bool gives_constant(const ZydisDecodedInstruction *instruction, const ZydisDecodedOperand *operands)
{
	switch (instruction->mnemonic) {
	case ZYDIS_MNEMONIC_XOR:
	case ZYDIS_MNEMONIC_PXOR:
	case ZYDIS_MNEMONIC_XORPS:
	case ZYDIS_MNEMONIC_XORPD:
	case ZYDIS_MNEMONIC_VPXOR:
	case ZYDIS_MNEMONIC_VPXORD:
	case ZYDIS_MNEMONIC_VPXORQ:
	case ZYDIS_MNEMONIC_VXORPS:
	case ZYDIS_MNEMONIC_VXORPD:
	case ZYDIS_MNEMONIC_PCMPEQD:
	case ZYDIS_MNEMONIC_VPCMPEQD:
		break;
	default:
		return false;
	}
	const ZydisDecodedOperand *last = &operands[instruction->operand_count_visible - 1];
	return instruction->avx.mask.mode <= ZYDIS_MASK_MODE_DISABLED && last[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       last[-1].type == ZYDIS_OPERAND_TYPE_REGISTER && last[0].reg.value == last[-1].reg.value;
}

static void add_lanes(const ZydisDecodedInstruction *instruction, struct instruction_effect *effect)
{
	if (instruction->avx.mask.mode <= ZYDIS_MASK_MODE_DISABLED)
		return;
	effect->lane_mask = (uint8_t)(SET_MASKS + ZydisRegisterGetId(instruction->avx.mask.reg));
	if (instruction->mnemonic == ZYDIS_MNEMONIC_VMOVDQU8 && effect->loads && !effect->stores)
		effect->lanes = LOADS_MASKED_BYTES;
	if (instruction->mnemonic != ZYDIS_MNEMONIC_VPCMPUB && instruction->mnemonic != ZYDIS_MNEMONIC_VPCMPB &&
	    instruction->mnemonic != ZYDIS_MNEMONIC_VPCMPEQB)
		return;
	effect->lanes = COMPARES_MASKED_BYTES;
	effect->overwrites = effect->writes;
	effect->reads = (effect->reads & ~effect->writes) | register_run(effect->lane_mask, 1);
}

struct instruction_effect instruction_effect_of(const ZydisDecodedInstruction *instruction,
                                                const ZydisDecodedOperand *operands)
{
	const ZydisInstructionAttributes repeats =
		ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE;
	struct instruction_effect effect = {
		.steers =
			instruction->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE || (instruction->attributes & repeats),
		.is_call = instruction->meta.category == ZYDIS_CATEGORY_CALL,
	};
	if (instruction->mnemonic == ZYDIS_MNEMONIC_NOP)
		return effect;
	for (const ZydisDecodedOperand *operand = operands; operand < operands + instruction->operand_count; operand++)
		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
			add_register(instruction, operand, &effect);
		else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
			add_memory(operand, &effect);
	add_flags(instruction, &effect);
	add_lanes(instruction, &effect);
	if (gives_constant(instruction, operands))
		effect.reads = 0;
	if (instruction->meta.isa_ext == ZYDIS_ISA_EXT_X87 || instruction->mnemonic == ZYDIS_MNEMONIC_FISTTP) {
		effect.reads |= register_run(SET_X87, 1);
		effect.writes |= register_run(SET_X87, 1);
	}
	if (instruction->mnemonic == ZYDIS_MNEMONIC_VZEROUPPER || instruction->mnemonic == ZYDIS_MNEMONIC_VZEROALL)
		effect.overwrites = register_run(SET_UPPER_VECTORS, LEGACY_VECTOR_COUNT);
	if (instruction->mnemonic == ZYDIS_MNEMONIC_VZEROALL)
		effect.overwrites |= register_run(SET_VECTORS, LEGACY_VECTOR_COUNT);
	return effect;
}
