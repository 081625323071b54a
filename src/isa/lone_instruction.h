/* x86-64 instructions that can be taken out of a program and run alone: vector, x87 and bit instructions that touch
 * nothing but data registers, the flags and one memory operand; and those that read the time stamp counter. */
#pragma once
#include "base/cursor.h"

enum { INSTRUCTION_SIZE_LIMIT = 15, LONE_OPERAND_LIMIT = 64, NOT_A_REGISTER = -1 };

struct lone_operand {
	uint8_t size; /* 0 where the instruction has no memory operand. */
	bool is_written, is_pc_relative, has_short_address;
	enum { IN_NO_SEGMENT, IN_FS, IN_GS } segment;
	int base, index; /* By DWARF's numbers, or NOT_A_REGISTER. */
	uint8_t scale;
	int64_t displacement; /* If it is relative, from the next instruction. */
};

struct lone_instruction {
	uint8_t original_size;
	bool reads_clock;
	struct lone_operand memory;
	/* The same instruction, but with its operand relative to its own end, by 32 bits that the user fills in. */
	uint8_t bytes[INSTRUCTION_SIZE_LIMIT], size, displacement_offset;
};

/* False for any other instruction. */
bool lone_instruction_decode(struct span code, struct lone_instruction *lone);
