/* Between the bookkeeping of a trace and the stepping of one architecture. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Turns stepping on or off, and returns whether it was on. */
bool stepping_set(bool is_on);

/* Stepping calls this before each instruction, perhaps from a signal handler. `address` is that of its explicit
 * memory operand (of two, the one that is read), or 0. */
void trace_instruction(uint64_t instruction, uint64_t address);
