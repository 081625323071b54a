/* Decodes x86-64 code up to its next branch, and says whether the emulator will run it exactly as the CPU does. */
#pragma once
#include "isa/instruction_effect.h"
#include "isa/lone_instruction.h"

/* No less than the emulator translates at once. */
enum { STRAIGHT_CODE_LIMIT = 4096 };

enum straight_end {
	STRAIGHT_TO_JUMP, /* Or to a call or a return. */
	STRAIGHT_TO_CONDITION,
	STRAIGHT_TO_LONE_INSTRUCTION, /* One that the emulator lacks, and the CPU can run for it. */
	STRAIGHT_TO_LIMIT,
	STRAIGHT_TO_SYSTEM_CALL,
	STRAIGHT_TO_UNSUPPORTED,
	STRAIGHT_TO_MISSING_BYTES,
};

struct straight_code {
	enum straight_end end;
	uint16_t size;        /* With the last instruction. */
	uint16_t last_offset; /* Of the last instruction. */
};

/* Appends the effect of each instruction. */
struct straight_code straight_code_decode(struct span code, effect_list *effects);
