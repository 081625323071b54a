/* Undoes timer skid. An imprecise sample holds the address of the instruction that was about to run, while the time
 * went to the one that ran last. Precise samples need none of this. All of it is pure. */
#pragma once
#include "code/cfg.h"

enum skid_kind {
	SKID_FOUND,          /* candidates[0] ran last. */
	SKID_AMBIGUOUS,      /* One of the candidates did, or very likely did: their answer holds where they agree. */
	SKID_UNKNOWN,        /* There are too many candidates, or none. */
	SKID_ELSEWHERE,      /* A caller's call or a callee's return did: a stack operation in another function. */
	SKID_NO_INSTRUCTION, /* No instruction of the function starts at the address. */
};

enum { SKID_CANDIDATE_LIMIT = 16 };

struct skid {
	enum skid_kind kind;
	uint32_t count;
	/* Indexes into cfg->insns. A compare stands for the branch that it fuses with. */
	uint32_t candidates[SKID_CANDIDATE_LIMIT];
	/* For SKID_FOUND, bit n: sampled register n still holds what that instruction found in it. */
	uint32_t intact_registers;
};

/* The bits of the flags register that can change an answer: mask with it before counting samples by flags. */
static inline uint64_t skid_flags_mask(enum arch arch)
{
	/* x86-64: carry, parity, zero, sign, overflow and resume. arm64: NZCV. */
	return arch == ARCH_X86_64 ? 0x108c5 : arch == ARCH_ARM64 ? 0xf0000000 : 0;
}

/* Whether a timer's interrupt that the kernel held off is taken at this address, long after it was due. */
bool skid_ends_interrupts_off(const struct cfg *cfg, link_addr sampled);
/* `flags` is NULL where they were not sampled. */
struct skid skid_undo(const struct cfg *cfg, link_addr sampled, const uint64_t *flags);
/* A register that holds, after the instruction, what the general register `original` held before it. */
bool skid_find_copy(const struct cfg *cfg, uint32_t insn, uint8_t original, uint8_t *copy);
