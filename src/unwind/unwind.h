/* From a sample to its frames: the kernel's chain, then the user's from a copy of the stack, the branch record or the
 * recorded chain. A frame is given only where the evidence holds; else the stack ends, and says why. */
#pragma once
#include "image/frames.h"
#include "unwind/waypoints.h"

enum { UNWIND_DEPTH_LIMIT = 1 << 14 };

/* Not thread-safe: keep one for each thread. */
struct unwinder {
	struct waypoints waypoints;
	uint32_t depth_limit;    /* Below UNWIND_DEPTH_LIMIT: one place is kept free, for the sampled address. */
	struct table exits;      /* For lost_caller.c. */
	uint64_t last_stack_top; /* Where the last walk over a copy ended. */
				 /* The last sample's stack, innermost first. It starts with the sampled address. */
	uint32_t depth;
	enum stack_end end;
	bool from_stack_copy;                       /* The user frames were unwound here, not read from a chain. */
	uint32_t frames[UNWIND_DEPTH_LIMIT + 1];    /* In `waypoints`. There is room for one more number. */
	runtime_addr addresses[UNWIND_DEPTH_LIMIT]; /* A caller's is the return address. */
};

NEVER_NULL struct unwinder *unwinder_new(void);
void unwinder_free(struct unwinder *unwinder);
/* `max_depth` is 0 for no limit. */
void unwind_sample(struct unwinder *unwinder, const struct located_sample *located, uint32_t max_depth);

/* The calls nearest to the sample, innermost first, up to a signal or a system call. Returns how many. */
size_t unwind_nearest_calls(struct unwinder *unwinder, const struct located_sample *located, struct pending_call *calls,
                            uint32_t limit);

/* Whether the event's samples hold whole stacks, and whether they hold at least the nearest calls. */
bool event_has_stacks(const struct event *event);
bool event_has_callers(const struct event *event);
