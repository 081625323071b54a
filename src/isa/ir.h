/* Machine code as the analysis sees it: the same few operations for every architecture, and never a mnemonic.
 * Every write to a general register shows as an operation; what is not modelled is a clobber. Flags and vector
 * registers are not tracked. Addresses are link-time addresses. */
#pragma once
#include "base/address.h"
#include "base/arch.h"

/* General registers have their DWARF numbers. Temporaries are dead between instructions. */
enum { IR_TEMP0 = GENERAL_REGISTER_LIMIT, IR_TEMP1, IR_REGISTER_LIMIT, IR_NO_REGISTER = 0xff };

/* What an address is relative to. */
enum ir_space {
	IR_SPACE_FLAT,
	IR_SPACE_THREAD,       /* %fs, tpidr_el0 */
	IR_SPACE_PER_CPU,      /* %gs, tpidr_el1, tpidr_el2 */
	IR_SPACE_CURRENT_TASK, /* sp_el0 */
};

/* space + base + index * scale + constant. Either register may be IR_NO_REGISTER, and the scale may be negative. */
struct ir_sum {
	int64_t constant;
	int32_t scale;
	uint8_t base, index;
	uint8_t space;         /* enum ir_space */
	bool pc_relative : 1;  /* `constant` was computed from the program counter, so it is surely an address. */
	bool narrow_index : 1; /* The index is the low 32 bits of its register, so it is not a pointer. */
};

enum ir_opcode {
	/* target = sum. Constants, copies, lea, add, sub, neg, left shifts and multiplications by a constant. */
	IR_SUM,
	/* target = sum.base OP sum.constant. IR_AND may have sum.index in place of the constant. */
	IR_AND,
	IR_OR,
	IR_SHIFT_RIGHT,
	/* target = sum.base * sum.index. On arm64 a constant factor, such as the size of a struct, is in a register. */
	IR_MULTIPLY,
	/* target = sum.base or sum.index (cmov, csel). IR_NO_REGISTER stands for zero. */
	IR_SELECT,
	/* target = the `width` bytes at sum. The target is IR_NO_REGISTER where the value goes untracked. */
	IR_LOAD,
	/* The `width` bytes at sum = register `target`, or something untracked where that is IR_NO_REGISTER.
	 * A constant is stored through a temporary. */
	IR_STORE,
	/* Compares sum.base with sum.index, or with sum.constant where there is no index. Writes nothing. */
	IR_COMPARE,
	/* target = something not modelled. */
	IR_CLOBBER,
	/* Calls the instruction's target, or else register sum.base. The ABI's clobbers are implied; the stack
	 * pointer is the same afterwards. A call that preserves every register, as to __fentry__, has no IR_CALL. */
	IR_CALL,
	/* An indirect jump to register sum.base. */
	IR_JUMP,
};

struct ir_op {
	struct ir_sum sum;
	uint8_t opcode; /* enum ir_opcode */
	uint8_t target;
	/* In bytes. A result narrower than 8 is a number, never a pointer (but for a constant address). */
	uint8_t width;
	bool is_signed; /* A narrow result is sign-extended. */
};

enum access_role {
	ACCESS_EXPLICIT, /* An operand that the instruction spells out, or a string instruction's. */
	ACCESS_STACK,    /* The implicit one of push, pop, call, ret and leave. */
	ACCESS_PREFETCH,
};

/* One memory operand. Its address is in terms of the registers as they are before the instruction. A temporary
 * there stands for what is not tracked: a gather's vector of indexes or addresses, or a multiple of the SVE length. */
struct ir_access {
	struct ir_sum address;
	uint64_t bit_mask; /* The bits that an immediate tests, sets, clears or flips; 0 for all. */
	uint16_t width;    /* In bytes; a pair counts as one access. */
	uint8_t role;      /* enum access_role */
	bool reads : 1, writes : 1, is_atomic : 1;
	bool is_float : 1; /* Scalar or packed floating-point arithmetic or moves: movsd, addps; not movups, movq. */
	bool may_move_integers : 1; /* Despite is_float: on arm64 one ldr serves a double and a pair of ints. */
	bool is_vector : 1;         /* Wider than a word: it may cover several fields. */
	bool repeats : 1;           /* rep: it walks upwards from the address. */
};

enum insn_flow {
	FLOW_NEXT,
	FLOW_JUMP,
	FLOW_BRANCH, /* Conditional. */
	FLOW_INDIRECT_JUMP,
	FLOW_CALL,
	FLOW_INDIRECT_CALL,
	FLOW_RETURN,
	FLOW_STOP, /* ud2, int3, brk, or bytes that do not decode. */
};

/* When a FLOW_BRANCH is taken. Flipping the lowest bit negates a condition. */
enum condition {
	CONDITION_OVERFLOW,
	CONDITION_NO_OVERFLOW,
	CONDITION_BELOW,
	CONDITION_NOT_BELOW,
	CONDITION_EQUAL,
	CONDITION_NOT_EQUAL,
	CONDITION_NOT_ABOVE,
	CONDITION_ABOVE,
	CONDITION_NEGATIVE,
	CONDITION_NOT_NEGATIVE,
	CONDITION_PARITY,
	CONDITION_NO_PARITY,
	CONDITION_LESS,
	CONDITION_NOT_LESS,
	CONDITION_NOT_GREATER,
	CONDITION_GREATER,
	CONDITION_OTHER, /* The flags do not decide it: cbz, jrcxz, a static key. */
};

enum flags_effect {
	FLAGS_KEPT,
	FLAGS_CHANGED,
	FLAGS_LOGICAL, /* Carry and overflow are clear afterwards. */
	FLAGS_ZERO,    /* They say that the result is zero. */
};

enum { INSN_OP_LIMIT = 12, INSN_ACCESS_LIMIT = 2 };

/* Its operations and accesses lie in arrays beside it. The explicit access comes first; of two, the read. */
struct insn {
	link_addr address;
	link_addr target; /* Of a direct jump, branch or call. */
	uint32_t first_op, first_access;
	uint8_t length, op_count, access_count;
	uint8_t flow;         /* enum insn_flow */
	uint8_t condition;    /* enum condition */
	uint8_t flags_effect; /* enum flags_effect */
	bool fuses : 1;       /* It retires as one with a conditional branch that follows it. */
	bool is_filler : 1;   /* A no-op or trap of the kind that pads code. */
	/* An interrupt that the kernel held off is taken after it; or, for sti, after the instruction that follows. */
	bool enables_interrupts : 1, enables_interrupts_late : 1;
	bool is_system_call : 1;
	/* Set by the CFG on a jump or branch that leaves the function. It has no IR_CALL. */
	bool is_tail_call : 1;
};
