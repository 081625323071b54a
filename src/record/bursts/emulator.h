/* Runs a stopped thread's next instructions on a copy of its memory, and lists the branches that it will take.
 * The only user of Unicorn, which it loads on first use. One thread at a time may use an emulator. */
#pragma once
#include "perfdata/sample.h"
#include "record/bursts/thread_state.h"
#include "record/record.h"

enum { BURST_BRANCH_LIMIT = 512 };

struct burst {
	struct branch branches[BURST_BRANCH_LIMIT]; /* The earliest first. */
	size_t count;
	enum burst_end end;
};

struct emulator;

MUST_CHECK struct error *emulator_new(struct emulator **emulator);
void emulator_free(struct emulator *emulator);
/* Does the slow part of getting ready, so that no thread is held for it. */
void emulator_prepare(struct emulator *emulator);
void emulator_run(struct emulator *emulator, pid_t tid, const struct thread_state *state, struct burst *burst);
