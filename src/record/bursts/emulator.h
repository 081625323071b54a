/* Runs a held thread's next instructions on a copy of its memory, and lists the branches that it will take.
 * The only user of Unicorn, which it loads on first use. One thread at a time may use an emulator. */
#pragma once
#include "perfdata/sample.h"
#include "record/bursts/thread_memory.h"
#include "record/bursts/thread_state.h"
#include "record/record.h"

enum { BURST_BRANCH_LIMIT = 512, LEG_BRANCH_LIMIT = 4 * BURST_BRANCH_LIMIT + 256 };

/* As much of a burst as one run of the emulator can tell. */
struct leg {
	struct branch branches[LEG_BRANCH_LIMIT]; /* The earliest first. */
	size_t count;
	enum burst_end end;
	/* Where it ended early, the real thread comes to this address before its next branch; or 0. On the way it
	 * passes the address a number of times. The stack pointer is 0 where it is not known. */
	struct sequel {
		uint64_t address, passes, stack_pointer;
	} sequel;
};

struct emulator;

MUST_CHECK struct error *emulator_new(struct emulator **emulator);
void emulator_free(struct emulator *emulator);
/* Does the slow part of getting ready. False where the limit on address space leaves no room. */
bool emulator_prepare(struct emulator *emulator);
/* After emulator_prepare(), for up to `limit` branches. The state's vectors are not used. */
void emulator_run(struct emulator *emulator, struct thread_memory *memory, const struct thread_state *state,
                  size_t limit, struct leg *leg);
