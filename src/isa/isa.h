/* One table of facts and functions for each architecture. All of it is thread-safe. */
#pragma once
#include "base/cursor.h"
#include "isa/ir.h"

struct lifted {
	struct insn insn;
	struct ir_op ops[INSN_OP_LIMIT];
	struct ir_access accesses[INSN_ACCESS_LIMIT];
};

struct isa {
	enum arch arch;
	uint8_t register_count; /* General registers are numbered below this. */
	uint8_t stack_pointer, frame_pointer;
	int8_t entry_cfa_offset; /* CFA minus the stack pointer at a function's entry. */

	/* Masks in the flags register. Where a subtraction's borrow clears the carry, `borrow_clears_carry` says so. */
	struct {
		uint32_t carry, zero, sign, overflow, parity;
		uint32_t resume; /* Set while an instruction is part of the way through, or is to be tried again. */
		bool borrow_clears_carry;
	} flags;

	/* False where the bytes do not decode; `out` is then a FLOW_STOP of the smallest length. */
	bool (*lift)(struct span code, link_addr address, struct lifted *out);
	/* As objdump spells it (AT&T syntax on x86-64): the mnemonic, then spaces and operands. */
	void (*format)(struct span code, link_addr address, char *text, size_t size);
	const char *(*register_name)(unsigned number);
};

/* NULL where types are not supported. */
const struct isa *isa_for(enum arch arch);
/* Whether a branch on `condition`, which is not CONDITION_OTHER, is taken with these flags. */
bool isa_condition_holds(const struct isa *isa, enum condition condition, uint64_t flags);
/* Bit n: the operations may change register n. */
uint32_t isa_written_registers(const struct ir_op *ops, size_t count, uint32_t call_clobbers);
