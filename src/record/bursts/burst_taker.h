/* The recorder's thread on one CPU, which takes the bursts of whatever runs there.
 *
 * A burst is made of legs. Where the emulator cannot go on, as at a system call, the real thread is let go and caught
 * again just past that place. So what follows such places is seen as often as any other code. */
#pragma once
#include "record/bursts/catcher.h"
#include "record/bursts/emulator.h"
#include "record/bursts/pace.h"

#include <pthread.h>
#include <stdatomic.h>

/* What becomes one sample. Its address and registers are those from before its branches. */
struct burst_sample {
	struct caught_thread start;
	uint32_t cpu;
	uint64_t period; /* The running time that it stands for. */
	size_t count;    /* 0 for a plain sample. */
	struct branch branches[BURST_BRANCH_LIMIT];
};

/* Why a tick became a plain sample. */
enum plain_cause { PLAIN_NOT_HELD, PLAIN_FORBIDDEN, PLAIN_FOREIGN, PLAIN_NO_EMULATOR, PLAIN_CAUSE_COUNT };

struct burst_totals {
	uint64_t ends[BURST_END_COUNT], plain[PLAIN_CAUSE_COUNT];
	uint64_t running_time;
	uint64_t unfollowed; /* Bursts that got no breakpoint. */
};

enum { EMULATORS_LIMIT = 8 };

/* What the takers have in common. */
struct burst_commons {
	struct pooled_emulator {
		struct emulator *emulator;
		atomic_bool is_lent;
	} emulators[EMULATORS_LIMIT];
	unsigned emulator_count;
	atomic_bool is_over; /* Set before the target's alarm is raised. */
	pthread_mutex_t lock;
	VEC(struct burst_sample) finished; /* Under the lock. */
};

struct burst_taker;

/* Free it after a failure too. */
MUST_CHECK struct error *burst_taker_start(struct burst_commons *commons, const struct burst_pace *pace,
                                           const struct chosen_event *timer, const struct counter_target *target,
                                           int cpu, struct burst_taker **taker);
void burst_taker_enable(struct burst_taker *taker, bool enabled);
/* The time of the oldest sample that it has yet to finish, or UINT64_MAX. */
uint64_t burst_taker_oldest(const struct burst_taker *taker);
/* Once the commons say that it is over: waits for the thread, and adds to the totals. */
void burst_taker_end(struct burst_taker *taker, struct burst_totals *totals);
