/* The x86-64 table, decoding, and memory operands. */
#include "isa/x86.h"

#include "base/memory.h"
#include "isa/emit.h"

bool x86_decode(struct span code, struct x86_decoded *decoded)
{
	ZydisDecoder decoder;
	ZydisDecoderContext context;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, &context, code.bytes, code.size, &decoded->insn)) &&
	       ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&decoder, &context, &decoded->insn, decoded->operands,
	                                               decoded->insn.operand_count));
}

uint8_t x86_general_register(ZydisRegister reg)
{
	/* Zydis lists al to bl, ah to bh, spl to r15b, and then 16 registers of each wider size. */
	static const uint8_t by_encoding[] = {X86_RAX, X86_RCX, X86_RDX, X86_RBX, X86_RSP, X86_RBP, X86_RSI, X86_RDI,
	                                      X86_R8,  X86_R9,  X86_R10, X86_R11, X86_R12, X86_R13, X86_R14, X86_R15};
	if (reg >= ZYDIS_REGISTER_AX && reg <= ZYDIS_REGISTER_R15)
		return by_encoding[(reg - ZYDIS_REGISTER_AX) % COUNT_OF(by_encoding)];
	if (reg >= ZYDIS_REGISTER_AH && reg <= ZYDIS_REGISTER_R15B)
		return by_encoding[reg - ZYDIS_REGISTER_AH];
	if (reg >= ZYDIS_REGISTER_AL && reg <= ZYDIS_REGISTER_BL)
		return by_encoding[reg - ZYDIS_REGISTER_AL];
	return IR_NO_REGISTER;
}

struct ir_sum x86_operand_address(const ZydisDecodedOperand *operand, uint64_t next)
{
	const ZydisDecodedOperandMem *memory = &operand->mem;
	bool gathers = memory->type == ZYDIS_MEMOP_TYPE_VSIB;
	struct ir_sum sum = sum_indexed(x86_general_register(memory->base),
	                                gathers ? IR_TEMP1 : x86_general_register(memory->index), memory->scale);
	sum.constant = memory->disp.value;
	if (memory->base == ZYDIS_REGISTER_RIP || memory->base == ZYDIS_REGISTER_EIP)
		sum = sum_address(next + (uint64_t)memory->disp.value);
	/* Without a base, a gather's vector holds whole addresses. */
	sum.narrow_index = gathers && sum.base != IR_NO_REGISTER;
	if (memory->type != ZYDIS_MEMOP_TYPE_AGEN && memory->segment == ZYDIS_REGISTER_FS)
		sum.space = IR_SPACE_THREAD;
	if (memory->type != ZYDIS_MEMOP_TYPE_AGEN && memory->segment == ZYDIS_REGISTER_GS)
		sum.space = IR_SPACE_PER_CPU;
	return sum;
}

/* Compilers move and shuffle integers and pointers with the instructions for packed floats. */
static bool uses_floats(const ZydisDecodedInstruction *insn, const ZydisDecodedOperand *operand)
{
	if (operand->element_type < ZYDIS_ELEMENT_TYPE_FLOAT16 || operand->element_type > ZYDIS_ELEMENT_TYPE_FLOAT80)
		return false;
	switch (insn->mnemonic) {
	case ZYDIS_MNEMONIC_MOVSS:
	case ZYDIS_MNEMONIC_MOVSD:
	case ZYDIS_MNEMONIC_MOVAPD:
	case ZYDIS_MNEMONIC_MOVUPD:
	case ZYDIS_MNEMONIC_VMOVSS:
	case ZYDIS_MNEMONIC_VMOVSD:
	case ZYDIS_MNEMONIC_VMOVAPD:
	case ZYDIS_MNEMONIC_VMOVUPD:
		return true;
	case ZYDIS_MNEMONIC_SHUFPS:
	case ZYDIS_MNEMONIC_SHUFPD:
	case ZYDIS_MNEMONIC_UNPCKLPS:
	case ZYDIS_MNEMONIC_VSHUFPS:
	case ZYDIS_MNEMONIC_VPERMILPS:
	case ZYDIS_MNEMONIC_VPERMPD:
	case ZYDIS_MNEMONIC_VINSERTF128:
	case ZYDIS_MNEMONIC_VEXTRACTF128:
		return false;
	default:
		return insn->meta.category != ZYDIS_CATEGORY_DATAXFER &&
		       insn->meta.category != ZYDIS_CATEGORY_LOGICAL_FP &&
		       insn->meta.category != ZYDIS_CATEGORY_BROADCAST;
	}
}

static uint64_t touched_bits(const struct x86_decoded *decoded, unsigned width)
{
	const ZydisDecodedOperand *source = &decoded->operands[1];
	if (decoded->insn.operand_count_visible != 2 || source->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return 0;
	switch (decoded->insn.mnemonic) {
	case ZYDIS_MNEMONIC_TEST:
	case ZYDIS_MNEMONIC_OR:
	case ZYDIS_MNEMONIC_XOR:
		return source->imm.value.u & width_mask(width);
	case ZYDIS_MNEMONIC_AND:
		return ~source->imm.value.u & width_mask(width);
	case ZYDIS_MNEMONIC_BT:
	case ZYDIS_MNEMONIC_BTS:
	case ZYDIS_MNEMONIC_BTR:
	case ZYDIS_MNEMONIC_BTC:
		return UINT64_C(1) << (source->imm.value.u & (width * 8 - 1));
	default:
		return 0;
	}
}

static bool is_cache_hint(const ZydisDecodedInstruction *insn)
{
	ZydisInstructionCategory category = insn->meta.category;
	return category == ZYDIS_CATEGORY_PREFETCH || category == ZYDIS_CATEGORY_PREFETCHWT1 ||
	       category == ZYDIS_CATEGORY_CLDEMOTE || category == ZYDIS_CATEGORY_CLFLUSHOPT ||
	       category == ZYDIS_CATEGORY_CLWB || insn->mnemonic == ZYDIS_MNEMONIC_CLFLUSH;
}

static struct ir_access describe_access(const struct x86_decoded *decoded, const ZydisDecodedOperand *operand,
                                        uint64_t next)
{
	const ZydisDecodedInstruction *insn = &decoded->insn;
	struct ir_access access = {
		.address = x86_operand_address(operand, next),
		.width = operand->size >= 8 ? operand->size / 8 : 1,
		.reads = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ,
		.writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
		.is_atomic = (insn->attributes & ZYDIS_ATTRIB_HAS_LOCK) || insn->mnemonic == ZYDIS_MNEMONIC_XCHG,
		.is_float = uses_floats(insn, operand),
		.repeats = x86_repeats(insn),
	};
	access.bit_mask = touched_bits(decoded, access.width);
	if (is_cache_hint(insn)) {
		access.role = ACCESS_PREFETCH;
		access.width = 1;
	} else if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
	           operand->mem.segment == ZYDIS_REGISTER_SS) {
		access.role = ACCESS_STACK;
		access.address.constant = access.writes ? -(int64_t)access.width : 0;
	}
	return access;
}

void x86_find_accesses(const struct x86_decoded *decoded, struct lifted *out)
{
	const ZydisDecodedInstruction *insn = &decoded->insn;
	if (insn->meta.category == ZYDIS_CATEGORY_WIDENOP || insn->mnemonic == ZYDIS_MNEMONIC_NOP ||
	    insn->mnemonic == ZYDIS_MNEMONIC_UD0 || insn->mnemonic == ZYDIS_MNEMONIC_UD1)
		return;
	for (unsigned i = 0; i < insn->operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];
		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    (operand->mem.type == ZYDIS_MEMOP_TYPE_MEM || operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB))
			emit_access(out, describe_access(decoded, operand, out->insn.address.value + insn->length));
	}
	struct ir_access *accesses = out->accesses;
	if (out->insn.access_count == 2 && accesses[1].role == ACCESS_EXPLICIT && !accesses[0].reads) {
		struct ir_access write = accesses[0];
		accesses[0] = accesses[1];
		accesses[1] = write;
	}
}

static const char *register_name(unsigned number)
{
	static const char *const names[] = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp",
	                                    "r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15"};
	return number < COUNT_OF(names) ? names[number] : "?";
}

const struct isa isa_x86_64 = {
	.arch = ARCH_X86_64,
	.register_count = X86_R15 + 1,
	.stack_pointer = X86_RSP,
	.frame_pointer = X86_RBP,
	.entry_cfa_offset = 8,
	.flags = {.carry = ZYDIS_CPUFLAG_CF,
                  .zero = ZYDIS_CPUFLAG_ZF,
                  .sign = ZYDIS_CPUFLAG_SF,
                  .overflow = ZYDIS_CPUFLAG_OF,
                  .parity = ZYDIS_CPUFLAG_PF,
                  .resume = ZYDIS_CPUFLAG_RF},
	.lift = x86_lift,
	.format = x86_format,
	.register_name = register_name,
};
