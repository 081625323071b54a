/* Catches the threads that run on one CPU, at a timer's tick or at a breakpoint, by taking the CPU from them.
 *
 * Both are perf events. Their sample has the thread's registers, and wakes the recorder's thread on that same CPU,
 * which the scheduler runs before the sampled one returns from the interrupt. To the program it is one more
 * preemption: nothing traces it, no signal is sent, and it goes on whatever becomes of the recorder. The scheduler
 * promises none of this, so each catch is checked against the kernel's records of context switches. */
#pragma once
#include "record/bursts/thread_memory.h"
#include "record/bursts/thread_state.h"
#include "record/events/counters.h"

enum { CAUGHT_REGISTERS_LIMIT = 64, CAUGHT_STACK_SIZE = 512 };

struct caught_thread {
	pid_t pid, tid;
	uint64_t time, pc;
	bool is_at_breakpoint;
	uint64_t abi, register_count, registers[CAUGHT_REGISTERS_LIMIT]; /* As the sample has them. */
	uint64_t stack_size;
	uint8_t stack[CAUGHT_STACK_SIZE];
};

struct catcher;

/* `timer` is the planned event that gives the ticks. */
MUST_CHECK struct error *catcher_new(const struct chosen_event *timer, uint32_t ticks_per_waking,
                                     const struct counter_target *target, int cpu, struct catcher **catcher);
void catcher_free(struct catcher *catcher);
void catcher_enable(struct catcher *catcher, bool enabled);

/* The rest are for the one thread that calls this, which moves to the CPU and asks to be run first there. */
void catcher_move_in(const struct catcher *catcher);
/* Until a sample, the target's alarm or the time is up; -1 is no limit. False once every task has gone. */
bool catcher_wait(struct catcher *catcher, int milliseconds);
/* Takes the oldest sample that has not been taken. */
bool catcher_next(struct catcher *catcher, struct caught_thread *caught);

enum hold_result { HOLD_HELD, HOLD_MISSED, HOLD_FORBIDDEN, HOLD_FOREIGN /* It is not x86-64 code. */ };

/* For the sample that was taken last. After HOLD_HELD the memory is open, and is as it was at the sample. */
enum hold_result catcher_hold(struct catcher *catcher, const struct caught_thread *caught, struct thread_memory *memory,
                              struct thread_state *state);
/* Samples the thread once, when it has passed the address `passes` times on this CPU and comes to it again. Returns a
 * descriptor, to close afterwards, or a negated errno. */
int catcher_set_breakpoint(const struct catcher *catcher, pid_t tid, uint64_t address, uint64_t passes);
