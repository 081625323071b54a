#include "isa/lone_instruction.h"

#include "base/arch.h"

#include <Zydis/Zydis.h>

enum { MODRM_REGISTER_BITS = 0x38, MODRM_PC_RELATIVE = 5 };
enum { PREFIX_DS = 0x3e, PREFIX_FS = 0x64, PREFIX_GS = 0x65, PREFIX_SHORT = 0x67 };

static bool only_computes(const ZydisDecodedInstruction *instruction)
{
	switch (instruction->mnemonic) {
	/* These show where the last x87 instruction was, or what exceptions the emulator did not note. */
	case ZYDIS_MNEMONIC_FLDENV:
	case ZYDIS_MNEMONIC_FNSTENV:
	case ZYDIS_MNEMONIC_FWAIT:
	case ZYDIS_MNEMONIC_VLDMXCSR:
	case ZYDIS_MNEMONIC_VSTMXCSR:
		return false;
	case ZYDIS_MNEMONIC_RDTSC:
	case ZYDIS_MNEMONIC_RDTSCP:
	case ZYDIS_MNEMONIC_POPCNT:
	case ZYDIS_MNEMONIC_FISTTP:
	case ZYDIS_MNEMONIC_RCPPS:
	case ZYDIS_MNEMONIC_RCPSS:
	case ZYDIS_MNEMONIC_RSQRTPS:
	case ZYDIS_MNEMONIC_RSQRTSS:
	case ZYDIS_MNEMONIC_DPPS:
	case ZYDIS_MNEMONIC_DPPD:
		return true;
	default:
		break;
	}
	switch (instruction->meta.isa_ext) {
	case ZYDIS_ISA_EXT_ADOX_ADCX:
	case ZYDIS_ISA_EXT_AES:
	case ZYDIS_ISA_EXT_AVX:
	case ZYDIS_ISA_EXT_AVX2:
	case ZYDIS_ISA_EXT_AVX512EVEX:
	case ZYDIS_ISA_EXT_AVX512VEX:
	case ZYDIS_ISA_EXT_AVXAES:
	case ZYDIS_ISA_EXT_AVX_VNNI:
	case ZYDIS_ISA_EXT_BMI1:
	case ZYDIS_ISA_EXT_BMI2:
	case ZYDIS_ISA_EXT_F16C:
	case ZYDIS_ISA_EXT_FMA:
	case ZYDIS_ISA_EXT_GFNI:
	case ZYDIS_ISA_EXT_MOVBE:
	case ZYDIS_ISA_EXT_PCLMULQDQ:
	case ZYDIS_ISA_EXT_SHA:
	case ZYDIS_ISA_EXT_VAES:
	case ZYDIS_ISA_EXT_VPCLMULQDQ:
	case ZYDIS_ISA_EXT_X87:
		return true;
	default:
		return false;
	}
}

static int general_register(ZydisRegister name)
{
	static const int first_eight[] = {X86_RAX, X86_RCX, X86_RDX, X86_RBX, X86_RSP, X86_RBP, X86_RSI, X86_RDI};
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
	if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
		return NOT_A_REGISTER;
	int number = (int)(whole - ZYDIS_REGISTER_RAX);
	return number < 8 ? first_eight[number] : X86_R8 + number - 8;
}

/* The stack pointer is not one: whoever runs the instruction keeps its own. */
static bool is_data_register(ZydisRegister name)
{
	switch (ZydisRegisterGetClass(name)) {
	case ZYDIS_REGCLASS_X87:
	case ZYDIS_REGCLASS_XMM:
	case ZYDIS_REGCLASS_YMM:
	case ZYDIS_REGCLASS_ZMM:
	case ZYDIS_REGCLASS_MASK:
	case ZYDIS_REGCLASS_FLAGS:
		return true;
	default:
		return (name >= ZYDIS_REGISTER_X87CONTROL && name <= ZYDIS_REGISTER_X87TAG) ||
		       (general_register(name) != NOT_A_REGISTER && general_register(name) != X86_RSP);
	}
}

/* Gathers, scatters and operands that the instruction does not spell out cannot be moved. */
static bool take_memory(const ZydisDecodedInstruction *instruction, const ZydisDecodedOperand *operand,
                        struct lone_operand *memory)
{
	if (memory->size || operand->mem.type != ZYDIS_MEMOP_TYPE_MEM ||
	    operand->encoding != ZYDIS_OPERAND_ENCODING_MODRM_RM || !operand->size ||
	    operand->size > 8 * LONE_OPERAND_LIMIT)
		return false;
	*memory = (struct lone_operand){
		.size = (uint8_t)(operand->size / 8),
		.is_written = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
		.is_pc_relative = ZydisRegisterGetClass(operand->mem.base) == ZYDIS_REGCLASS_IP,
		.has_short_address = instruction->address_width == 32,
		.segment = operand->mem.segment == ZYDIS_REGISTER_FS   ? IN_FS
	                   : operand->mem.segment == ZYDIS_REGISTER_GS ? IN_GS
	                                                               : IN_NO_SEGMENT,
		.base = general_register(operand->mem.base),
		.index = general_register(operand->mem.index),
		.scale = operand->mem.scale,
		.displacement = operand->mem.disp.value,
	};
	return true;
}

static bool move_operand(const ZydisDecodedInstruction *instruction, const uint8_t *bytes,
                         struct lone_instruction *lone)
{
	size_t modrm = instruction->raw.modrm.offset, immediate_size = instruction->raw.imm[0].size / 8;
	if (modrm + 1 + sizeof(int32_t) + immediate_size > INSTRUCTION_SIZE_LIMIT)
		return false;
	memcpy(lone->bytes, bytes, modrm);
	/* Each becomes a prefix that means nothing, so that the others keep their places. */
	for (size_t at = 0; at < instruction->raw.prefix_count; at++)
		if (bytes[at] == PREFIX_FS || bytes[at] == PREFIX_GS || bytes[at] == PREFIX_SHORT)
			lone->bytes[at] = PREFIX_DS;
	lone->bytes[modrm] = (bytes[modrm] & MODRM_REGISTER_BITS) | MODRM_PC_RELATIVE;
	lone->displacement_offset = (uint8_t)(modrm + 1);
	lone->size = (uint8_t)(lone->displacement_offset + sizeof(int32_t) + immediate_size);
	memcpy(lone->bytes + lone->size - immediate_size, bytes + instruction->length - immediate_size, immediate_size);
	return true;
}

bool lone_instruction_decode(struct span code, struct lone_instruction *lone)
{
	ZydisDecoder decoder;
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.bytes, code.size, &instruction, operands)) ||
	    !only_computes(&instruction))
		return false;
	*lone = (struct lone_instruction){.original_size = instruction.length};
	lone->reads_clock =
		instruction.mnemonic == ZYDIS_MNEMONIC_RDTSC || instruction.mnemonic == ZYDIS_MNEMONIC_RDTSCP;
	for (const ZydisDecodedOperand *operand = operands; operand < operands + instruction.operand_count; operand++) {
		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && !is_data_register(operand->reg.value))
			return false;
		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && !take_memory(&instruction, operand, &lone->memory))
			return false;
	}
	if (lone->memory.size)
		return move_operand(&instruction, code.bytes, lone);
	lone->size = instruction.length;
	memcpy(lone->bytes, code.bytes, instruction.length);
	return true;
}
