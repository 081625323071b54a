#include "isa/straight_code.h"

#include <Zydis/Zydis.h>

/* Unicorn 2 runs VEX instructions as if they were SSE, knows no EVEX, and is given no x87 or MMX state. */
static bool is_emulated_extension(const ZydisDecodedInstruction *instruction)
{
	switch (instruction->meta.isa_ext) {
	case ZYDIS_ISA_EXT_BASE:
	case ZYDIS_ISA_EXT_LONGMODE:
	case ZYDIS_ISA_EXT_SSE:
	case ZYDIS_ISA_EXT_SSE2:
	case ZYDIS_ISA_EXT_SSE3:
	case ZYDIS_ISA_EXT_SSSE3:
	case ZYDIS_ISA_EXT_SSE4:
	case ZYDIS_ISA_EXT_PAUSE:
	case ZYDIS_ISA_EXT_BMI1:
	case ZYDIS_ISA_EXT_LZCNT:
		return instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY;
	default:
		return instruction->mnemonic == ZYDIS_MNEMONIC_ENDBR64;
	}
}

static bool is_beyond_emulator(const ZydisDecodedInstruction *instruction)
{
	switch (instruction->meta.category) {
	case ZYDIS_CATEGORY_SYSTEM: /* rdtsc is here. */
	case ZYDIS_CATEGORY_INTERRUPT:
	case ZYDIS_CATEGORY_IO:
	case ZYDIS_CATEGORY_IOSTRINGOP:
	case ZYDIS_CATEGORY_SEGOP:
		return true;
	default:
		break;
	}
	switch (instruction->mnemonic) {
	case ZYDIS_MNEMONIC_CPUID:
	case ZYDIS_MNEMONIC_CLI:
	case ZYDIS_MNEMONIC_STI:
	case ZYDIS_MNEMONIC_IRET:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_POPCNT: /* Unicorn 2.0 lacks it. */
	/* These show flags that the emulator does not keep. */
	case ZYDIS_MNEMONIC_PUSHF:
	case ZYDIS_MNEMONIC_PUSHFQ:
	case ZYDIS_MNEMONIC_POPF:
	case ZYDIS_MNEMONIC_POPFQ:
	case ZYDIS_MNEMONIC_LDMXCSR:
	case ZYDIS_MNEMONIC_STMXCSR:
	case ZYDIS_MNEMONIC_FXSAVE:
	case ZYDIS_MNEMONIC_FXSAVE64:
	case ZYDIS_MNEMONIC_FXRSTOR:
	case ZYDIS_MNEMONIC_FXRSTOR64:
	/* These round differently. */
	case ZYDIS_MNEMONIC_RCPPS:
	case ZYDIS_MNEMONIC_RCPSS:
	case ZYDIS_MNEMONIC_RSQRTPS:
	case ZYDIS_MNEMONIC_RSQRTSS:
	case ZYDIS_MNEMONIC_DPPS:
	case ZYDIS_MNEMONIC_DPPD:
		return true;
	default:
		return (instruction->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) ||
		       instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
	}
}

static bool uses_only_kept_registers(const ZydisDecodedInstruction *instruction, const ZydisDecodedOperand *operands)
{
	for (unsigned index = 0; index < instruction->operand_count; index++) {
		if (operands[index].type != ZYDIS_OPERAND_TYPE_REGISTER)
			continue;
		ZydisRegisterClass class = ZydisRegisterGetClass(operands[index].reg.value);
		if (class == ZYDIS_REGCLASS_MMX || class == ZYDIS_REGCLASS_X87 || class == ZYDIS_REGCLASS_SEGMENT)
			return false;
	}
	return true;
}

/* STRAIGHT_TO_LIMIT for an instruction that simply goes on. */
static enum straight_end classify(const ZydisDecodedInstruction *instruction, const ZydisDecodedOperand *operands)
{
	if (instruction->meta.category == ZYDIS_CATEGORY_SYSCALL)
		return STRAIGHT_TO_SYSTEM_CALL;
	if (!is_emulated_extension(instruction) || is_beyond_emulator(instruction) ||
	    !uses_only_kept_registers(instruction, operands))
		return STRAIGHT_TO_UNSUPPORTED;
	if (instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_NONE)
		return STRAIGHT_TO_LIMIT;
	/* With an operand-size prefix, Intel's and AMD's branches differ. */
	if ((instruction->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE) && !instruction->raw.rex.W)
		return STRAIGHT_TO_UNSUPPORTED;
	return instruction->meta.category == ZYDIS_CATEGORY_COND_BR ? STRAIGHT_TO_CONDITION : STRAIGHT_TO_JUMP;
}

struct straight_code straight_code_decode(struct span code, effect_list *effects)
{
	ZydisDecoder decoder;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	struct straight_code straight = {STRAIGHT_TO_LIMIT};
	while (straight.end == STRAIGHT_TO_LIMIT && straight.size < STRAIGHT_CODE_LIMIT) {
		ZydisDecodedInstruction instruction;
		ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
		ZyanStatus status = ZydisDecoderDecodeFull(&decoder, code.bytes + straight.size,
		                                           code.size - straight.size, &instruction, operands);
		straight.last_offset = straight.size;
		if (!ZYAN_SUCCESS(status)) {
			straight.end = status == ZYDIS_STATUS_NO_MORE_DATA ? STRAIGHT_TO_MISSING_BYTES
			                                                   : STRAIGHT_TO_UNSUPPORTED;
			break;
		}
		straight.end = classify(&instruction, operands);
		if (straight.end == STRAIGHT_TO_UNSUPPORTED &&
		    lone_instruction_decode((struct span){code.bytes + straight.size, instruction.length},
		                            &(struct lone_instruction){0}))
			straight.end = STRAIGHT_TO_LONE_INSTRUCTION;
		VEC_PUSH(effects, instruction_effect_of(&instruction, operands));
		VEC_LAST(effects)->offset = straight.size;
		straight.size += instruction.length;
	}
	return straight;
}
