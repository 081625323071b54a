/* Architectures, and the one register numbering that every module uses: DWARF's. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum arch { ARCH_OTHER, ARCH_X86_64, ARCH_ARM64 };

enum {
	X86_RAX,
	X86_RDX,
	X86_RCX,
	X86_RBX,
	X86_RSI,
	X86_RDI,
	X86_RBP,
	X86_RSP,
	X86_R8,
	X86_R9,
	X86_R10,
	X86_R11,
	X86_R12,
	X86_R13,
	X86_R14,
	X86_R15,
};
enum { ARM64_X0, ARM64_FP = 29, ARM64_LR, ARM64_SP };
enum { GENERAL_REGISTER_LIMIT = 32 };

/* What a sample holds of a thread's registers. */
struct registers {
	uint64_t values[GENERAL_REGISTER_LIMIT];
	uint32_t known; /* Bit n: values[n] was sampled. */
	bool has_pc, has_flags;
	uint64_t pc, flags;
};
