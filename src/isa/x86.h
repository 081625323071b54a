/* x86-64, decoded by Zydis. Private to isa/. */
#pragma once
#include "isa/isa.h"

#include <Zydis/Zydis.h>

struct x86_decoded {
	ZydisDecodedInstruction insn;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

extern const struct isa isa_x86_64;

bool x86_decode(struct span code, struct x86_decoded *decoded);
/* The DWARF number of the general register that `reg` is a part of, or IR_NO_REGISTER. */
uint8_t x86_general_register(ZydisRegister reg);
/* Where a memory operand points. `next` is the address after the instruction. */
struct ir_sum x86_operand_address(const ZydisDecodedOperand *operand, uint64_t next);
/* Adds the instruction's accesses to `out`, whose address and length are set. */
void x86_find_accesses(const struct x86_decoded *decoded, struct lifted *out);
bool x86_lift(struct span code, link_addr address, struct lifted *out);
void x86_format(struct span code, link_addr address, char *text, size_t size);

static inline bool x86_repeats(const ZydisDecodedInstruction *insn)
{
	return insn->attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
}
