/* AT&T syntax as objdump spells it. Zydis's own formatter uses Intel's mnemonics (jnz, movsxd) in that syntax too. */
#include "base/memory.h"
#include "isa/emit.h"
#include "isa/x86.h"

#include <inttypes.h>
#include <stdio.h>

enum { MNEMONIC_COLUMN = 6 };

struct text {
	char *start;
	size_t used, size;
};

PRINTF_LIKE(2) static void append(struct text *text, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	if (text->used < text->size)
		text->used += (size_t)vsnprintf(text->start + text->used, text->size - text->used, format, arguments);
	va_end(arguments);
}

static const char *size_suffix(unsigned bits)
{
	return bits == 8 ? "b" : bits == 16 ? "w" : bits == 32 ? "l" : bits == 64 ? "q" : "";
}

/* AT&T syntax exchanges the names of these x87 operations with their reversed forms, unless the result is st(0). */
static bool has_reversed_name(const ZydisDecodedInstruction *insn)
{
	return insn->meta.category == ZYDIS_CATEGORY_X87_ALU && (insn->opcode == 0xdc || insn->opcode == 0xde) &&
	       insn->raw.modrm.mod == 3 && insn->raw.modrm.reg >= 4;
}

static const char *renamed(ZydisMnemonic mnemonic)
{
	switch (mnemonic) {
	case ZYDIS_MNEMONIC_CBW:
		return "cbtw";
	case ZYDIS_MNEMONIC_CWDE:
		return "cwtl";
	case ZYDIS_MNEMONIC_CDQE:
		return "cltq";
	case ZYDIS_MNEMONIC_CWD:
		return "cwtd";
	case ZYDIS_MNEMONIC_CDQ:
		return "cltd";
	case ZYDIS_MNEMONIC_CQO:
		return "cqto";
	case ZYDIS_MNEMONIC_PUSHFQ:
		return "pushf";
	case ZYDIS_MNEMONIC_POPFQ:
		return "popf";
	default:
		return ZydisMnemonicGetString(mnemonic);
	}
}

/* "j", "cmov" or "set", for an instruction whose opcode ends in a condition; else NULL. */
static const char *conditional_stem(const ZydisDecodedInstruction *insn)
{
	if (insn->meta.category == ZYDIS_CATEGORY_COND_BR)
		return insn->opcode >> 4 == 0x7 || insn->opcode >> 4 == 0x8 ? "j" : NULL;
	if (insn->meta.category == ZYDIS_CATEGORY_CMOV)
		return "cmov";
	return insn->meta.category == ZYDIS_CATEGORY_SETCC ? "set" : NULL;
}

static const char *x87_suffix(const ZydisDecodedOperand *memory)
{
	switch (memory->element_type) {
	case ZYDIS_ELEMENT_TYPE_FLOAT32:
		return "s";
	case ZYDIS_ELEMENT_TYPE_FLOAT64:
		return "l";
	case ZYDIS_ELEMENT_TYPE_FLOAT80:
		return "t";
	case ZYDIS_ELEMENT_TYPE_INT:
		return memory->size == 16 ? "s" : memory->size == 32 ? "l" : "ll";
	default:
		return "";
	}
}

/* A size is spelled out where memory is the operand and no register gives it away. */
static const char *operand_suffix(const struct x86_decoded *decoded)
{
	const ZydisDecodedInstruction *insn = &decoded->insn;
	const ZydisDecodedOperand *first = &decoded->operands[0], *second = &decoded->operands[1];
	unsigned count = insn->operand_count_visible;
	for (unsigned i = 0; i < count && insn->meta.category == ZYDIS_CATEGORY_X87_ALU; i++) {
		if (decoded->operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
			return x87_suffix(&decoded->operands[i]);
	}
	if (count && strstr(ZydisMnemonicGetString(insn->mnemonic), "cvtsi2"))
		return first[count - 1].type == ZYDIS_OPERAND_TYPE_MEMORY ? size_suffix(first[count - 1].size) : "";
	if (!count || first->type != ZYDIS_OPERAND_TYPE_MEMORY)
		return "";
	switch (insn->meta.category) {
	case ZYDIS_CATEGORY_SHIFT:
	case ZYDIS_CATEGORY_ROTATE:
		return count == 2 ? size_suffix(first->size) : "";
	case ZYDIS_CATEGORY_WIDENOP:
		return size_suffix(first->size);
	case ZYDIS_CATEGORY_BINARY:
	case ZYDIS_CATEGORY_LOGICAL:
	case ZYDIS_CATEGORY_BITBYTE:
	case ZYDIS_CATEGORY_DATAXFER:
		return count == 1 || second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? size_suffix(first->size) : "";
	default:
		return "";
	}
}

static void append_prefixes(struct text *text, const ZydisDecodedInstruction *insn)
{
	static const struct {
		ZydisInstructionAttributes attribute;
		const char *name;
	} prefixes[] = {{ZYDIS_ATTRIB_HAS_LOCK, "lock"}, {ZYDIS_ATTRIB_HAS_REP, "rep"},
	                {ZYDIS_ATTRIB_HAS_REPE, "repz"}, {ZYDIS_ATTRIB_HAS_REPNE, "repnz"},
	                {ZYDIS_ATTRIB_HAS_BND, "bnd"},   {ZYDIS_ATTRIB_HAS_NOTRACK, "notrack"}};
	for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
		if (insn->attributes & prefixes[i].attribute)
			append(text, "%s ", prefixes[i].name);
	}
}

static void append_mnemonic(struct text *text, const struct x86_decoded *decoded)
{
	static const char *const conditions[] = {"o", "no", "b", "ae", "e", "ne", "be", "a",
	                                         "s", "ns", "p", "np", "l", "ge", "le", "g"};
	const ZydisDecodedInstruction *insn = &decoded->insn;
	const ZydisDecodedOperand *operands = decoded->operands;
	ZydisMnemonic mnemonic = insn->mnemonic;
	if (conditional_stem(insn)) {
		append(text, "%s%s", conditional_stem(insn), conditions[insn->opcode & 0xf]);
	} else if (mnemonic == ZYDIS_MNEMONIC_MOVZX || mnemonic == ZYDIS_MNEMONIC_MOVSX ||
	           mnemonic == ZYDIS_MNEMONIC_MOVSXD) {
		append(text, "%.4s%s%s", renamed(mnemonic), size_suffix(operands[1].size),
		       size_suffix(operands[0].size));
	} else if (insn->meta.category == ZYDIS_CATEGORY_STRINGOP) {
		bool has_register = operands[0].type != operands[1].type;
		append(text, "%.4s%s", renamed(mnemonic), has_register ? "" : size_suffix(operands[0].size));
	} else if (has_reversed_name(insn)) {
		append(text, "%.4s%s%s", renamed(mnemonic), insn->raw.modrm.reg % 2 ? "r" : "",
		       insn->opcode == 0xde ? "p" : "");
	} else if (insn->raw.imm[0].size == 64 || insn->raw.disp.size == 64) {
		append(text, "movabs");
	} else {
		append(text, "%s%s", renamed(mnemonic), operand_suffix(decoded));
	}
}

static void append_register(struct text *text, ZydisRegister reg)
{
	if (reg >= ZYDIS_REGISTER_ST0 && reg <= ZYDIS_REGISTER_ST7)
		append(text, "%%st(%d)", (int)(reg - ZYDIS_REGISTER_ST0));
	else if (reg != ZYDIS_REGISTER_NONE)
		append(text, "%%%s", ZydisRegisterGetString(reg));
}

static void append_memory(struct text *text, const ZydisDecodedOperand *operand)
{
	const ZydisDecodedOperandMem *memory = &operand->mem;
	bool has_registers = memory->base != ZYDIS_REGISTER_NONE || memory->index != ZYDIS_REGISTER_NONE;
	if (memory->segment == ZYDIS_REGISTER_FS || memory->segment == ZYDIS_REGISTER_GS ||
	    operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN)
		append(text, "%%%s:", ZydisRegisterGetString(memory->segment));
	if (has_registers && memory->disp.value < 0)
		append(text, "-0x%" PRIx64, -(uint64_t)memory->disp.value);
	else if (memory->disp.has_displacement)
		append(text, "0x%" PRIx64, (uint64_t)memory->disp.value);
	if (!has_registers)
		return;
	append(text, "(");
	append_register(text, memory->base);
	if (memory->index != ZYDIS_REGISTER_NONE)
		append(text, ",%%%s,%u", ZydisRegisterGetString(memory->index), memory->scale);
	append(text, ")");
}

static void append_operand(struct text *text, const ZydisDecodedInstruction *insn, const ZydisDecodedOperand *operand,
                           link_addr address)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_IMMEDIATE &&
	    (insn->mnemonic == ZYDIS_MNEMONIC_CALL || insn->mnemonic == ZYDIS_MNEMONIC_JMP))
		append(text, "*");
	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == ZYDIS_REGISTER_ST0 &&
	    operand->visibility != ZYDIS_OPERAND_VISIBILITY_EXPLICIT)
		append(text, "%%st");
	else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
		append_register(text, operand->reg.value);
	else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
		append_memory(text, operand);
	else if (operand->imm.is_relative)
		append(text, "%" PRIx64, address.value + insn->length + operand->imm.value.u);
	else
		append(text, "$0x%" PRIx64, operand->imm.value.u & width_mask(insn->operand_width / 8));
}

static void append_mask(struct text *text, const ZydisDecodedInstruction *insn)
{
	if (insn->encoding != ZYDIS_INSTRUCTION_ENCODING_EVEX || insn->avx.mask.mode <= ZYDIS_MASK_MODE_DISABLED)
		return;
	append(text, "{%%%s}%s", ZydisRegisterGetString(insn->avx.mask.reg),
	       insn->avx.mask.mode == ZYDIS_MASK_MODE_ZEROING && insn->raw.evex.z ? "{z}" : "");
}

static unsigned shown_operand_count(const ZydisDecodedInstruction *insn)
{
	if (insn->meta.category == ZYDIS_CATEGORY_STRINGOP)
		return 2;
	bool shifts_by_one =
		(insn->meta.category == ZYDIS_CATEGORY_SHIFT || insn->meta.category == ZYDIS_CATEGORY_ROTATE) &&
		(insn->opcode & ~1) == 0xd0;
	bool shows_one = shifts_by_one || insn->meta.category == ZYDIS_CATEGORY_WIDENOP;
	return shows_one && insn->operand_count_visible ? 1 : insn->operand_count_visible;
}

void x86_format(struct span code, link_addr address, char *buffer, size_t size)
{
	struct text text = {buffer, 0, size};
	struct x86_decoded decoded;
	if (!x86_decode(code, &decoded)) {
		append(&text, "(bad)");
		return;
	}
	append_prefixes(&text, &decoded.insn);
	append_mnemonic(&text, &decoded);
	unsigned count = shown_operand_count(&decoded.insn);
	if (count)
		append(&text, "%*s ", text.used < MNEMONIC_COLUMN ? (int)(MNEMONIC_COLUMN - text.used) : 0, "");
	for (unsigned i = count; i-- > 0;) {
		if (decoded.operands[i].encoding == ZYDIS_OPERAND_ENCODING_MASK)
			continue;
		append_operand(&text, &decoded.insn, &decoded.operands[i], address);
		if (i)
			append(&text, ",");
	}
	append_mask(&text, &decoded.insn);
}
