/* What unwinding has to know of each architecture. */
#pragma once
#include "base/arch.h"
#include "base/cursor.h"

/* The bytes around one address in code; either side may be short or empty. */
struct code_window {
	struct span before, after;
};

enum { CODE_WINDOW_BEFORE = 16, NO_LINK_REGISTER = 0xff };

struct unwind_abi {
	enum arch arch;
	uint8_t register_count; /* General ones. The next DWARF number is the program counter's. */
	uint8_t stack_pointer, frame_pointer;
	uint8_t link_register; /* Or NO_LINK_REGISTER: a call pushes the return address. */
	/* Sizes that a user address space may have, the widest first and 0 last. A signature takes the bits above. */
	uint8_t address_bits[6];

	/* Where a signal's saved registers lie above the trampoline's stack pointer, by DWARF number. */
	uint16_t signal_context;
	uint8_t signal_pc_slot;
	uint8_t signal_slots[GENERAL_REGISTER_LIMIT];

	bool (*follows_call)(struct code_window code);
	/* At or in the code that a signal handler returns to. */
	bool (*is_signal_trampoline)(struct code_window code);
	/* Where the runtime makes a coroutine's first function return to. */
	bool (*is_context_start)(struct code_window code);
	/* Where a thread's first function returns to, in a clone() that has no CFI to say so. */
	bool (*is_thread_start)(struct code_window code);
	/* How many words an instruction of a PLT finds pushed since the call. */
	unsigned (*words_pushed_in_stub)(struct code_window code);
	/* The same for code that keeps a frame pointer, before it is set or once it is restored; -1 in the body. */
	int (*words_pushed_outside_frame)(struct code_window code);
};

extern const struct unwind_abi unwind_abi_x86_64, unwind_abi_arm64;

/* NULL where there is none. */
static inline const struct unwind_abi *unwind_abi_for(enum arch arch)
{
	return arch == ARCH_X86_64 ? &unwind_abi_x86_64 : arch == ARCH_ARM64 ? &unwind_abi_arm64 : NULL;
}

/* Whether `bytes` lie at `offset` from the window's address. */
static inline bool code_has(struct code_window code, int offset, const void *bytes, size_t size)
{
	return offset >= -(int)code.before.size && offset + (int64_t)size <= (int64_t)code.after.size &&
	       memcmp(code.after.bytes + offset, bytes, size) == 0;
}
