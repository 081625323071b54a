/* Between the bookkeeping of a trace and the stepping of one architecture. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum { STEP_REGISTER_LIMIT = 33 };

/* An instruction that is about to run. */
struct step {
	uint64_t instruction, stack_pointer;
	uint64_t address; /* Of its explicit memory operand (of two, the one that is read), or 0. */
	uint64_t registers[STEP_REGISTER_LIMIT]; /* In the order of perf's numbers, without the segment registers. */
	bool is_vector;                          /* It moves 16 bytes or more at once. */
	bool is_repeated;                        /* An interrupt finds it unfinished. */
	bool is_fused;                           /* No interrupt comes between it and the instruction before. */
};

/* Turns stepping on or off, and returns whether it was on. */
bool stepping_set(bool is_on);

/* Stepping calls this before each instruction, from a signal handler. */
void trace_step(const struct step *step);
