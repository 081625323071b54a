/* One step from a frame to its caller, over a copy of the stack. */
#pragma once
#include "debuginfo/cfi/cfi.h"
#include "unwind/rule.h"

struct frame_walk {
	const struct unwind_abi *abi;
	struct span stack;
	uint64_t stack_start;       /* The address of the copy's first byte. */
	struct registers registers; /* Of the current frame. */
	uint64_t floor;             /* Its stack pointer; where that is not known, a value below it. */
	bool is_interrupted;        /* It was stopped by the sample or by a signal, and is not in a call. */
	bool keeps_registers;       /* Every step with CFI is to be a full one. */
	bool may_have_skipped;      /* A step followed the frame pointer against the evidence of the code. */
	uint64_t red_zone_word;     /* Or 0. It stands in for what an expression reads below the copy. */
	unsigned stack_switches;
	enum stack_end end; /* Why the last step failed. */
};

static inline bool walk_stop(struct frame_walk *walk, enum stack_end end)
{
	walk->end = end;
	return false;
}

/* Each moves `walk` to the caller, or sets walk->end and returns false. */
bool step_compact(struct frame_walk *walk, const struct unwind_rule *rule);
bool step_full(struct frame_walk *walk, const struct cfi_row *row);
bool step_signal(struct frame_walk *walk);
