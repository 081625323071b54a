/* Runs the instructions that Unicorn lacks, such as AVX, on the recorder's own CPU: one at a time, on copies of a
 * held thread's registers and of the operand. It handles SIGILL and SIGSEGV from then on, and passes on those that
 * such an instruction did not cause. */
#pragma once
#include "base/error.h"
#include "isa/lone_instruction.h"
#include "record/bursts/shadow_memory.h"
#include "record/bursts/thread_state.h"
#include "record/bursts/unknown_values.h"

struct host_cpu;

enum host_result { HOST_RAN, HOST_FAULTED, HOST_CANNOT_RUN };

MUST_CHECK struct error *host_cpu_new(struct host_cpu **host);
void host_cpu_free(struct host_cpu *host);
/* Puts the registers that `struct thread_state` lacks as a program starts with them, with x87's stack empty. */
void host_cpu_start(struct host_cpu *host);
/* `state->pc` is the address after the instruction. x87 becomes unknown once its stack is found to have held a value.
 */
enum host_result host_cpu_step(struct host_cpu *host, const struct lone_instruction *lone, struct thread_state *state,
                               struct shadow_memory *memory, struct unknown_values *unknown);
