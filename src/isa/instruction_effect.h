/* Which registers an x86-64 instruction's results come from, and which they go to. */
#pragma once
#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

/* A vector register has two members: its low 128 bits, and the rest. All of x87 is one. */
typedef unsigned __int128 register_set;

enum { SET_FLAGS = 16, SET_X87, SET_MASKS, SET_VECTORS = 32, SET_UPPER_VECTORS = 64, SET_END = 96 };

static inline register_set register_run(unsigned first, unsigned count)
{
	return (((register_set)1 << count) - 1) << first;
}

struct instruction_effect {
	register_set reads, writes;
	register_set overwrites; /* Nothing is left of what these held. */
	register_set addresses;  /* These say where its memory operands are. */
	uint16_t offset;         /* In its straight code. */
	bool loads, stores, moves_stack;
	bool steers; /* What it reads decides what runs next: a branch, or a repeated string instruction. */
	bool is_call;
	/* glibc's memcmp loads some bytes into a register, and compares only those. */
	enum { ALL_LANES, LOADS_MASKED_BYTES, COMPARES_MASKED_BYTES } lanes;
	uint8_t lane_mask; /* Its member. */
};

typedef VEC(struct instruction_effect) effect_list;

struct ZydisDecodedInstruction_;
struct ZydisDecodedOperand_;

struct instruction_effect instruction_effect_of(const struct ZydisDecodedInstruction_ *instruction,
                                                const struct ZydisDecodedOperand_ *operands);
