/* The registers of an x86-64 thread. A sample gives the general ones; the vectors are filled in by emulating. */
#pragma once
#include <stdint.h>

/* No sample has MXCSR, and few programs change it. */
enum { DEFAULT_VECTOR_CONTROL = 0x1f80 };

struct thread_state {
	uint64_t general[16]; /* By DWARF's numbers. */
	uint64_t pc, flags, fs_base;
	uint64_t vectors[16][2];
};
