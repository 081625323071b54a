/* How to get from a frame to its caller's, in 16 bytes. Nearly all code needs only the stack pointer, the frame
 * pointer and the return address; the rest is marked, and evaluated in full. */
#pragma once
#include "base/table.h"
#include "image/image.h"
#include "unwind/abi.h"
#include "unwind/stack_end.h"

enum rule_kind {
	RULE_UNREAD,
	RULE_COMPACT,
	RULE_FULL,   /* Evaluate the CFI's row. */
	RULE_SIGNAL, /* The registers are in the kernel's signal frame. */
	RULE_END,
};

struct unwind_rule {
	int32_t cfa_offset;
	int32_t return_offset, frame_pointer_offset; /* From the CFA. */
	uint8_t kind;                                /* enum rule_kind */
	uint8_t end;                                 /* enum stack_end, for RULE_END. */
	bool cfa_from_frame_pointer : 1;
	bool return_is_saved : 1; /* Else it is in the link register. */
	bool frame_pointer_is_saved : 1;
	bool loses_stack_pointer : 1; /* The frame may reach above its frame record. */
	bool has_row : 1;             /* It abridges a row of CFI. */
	bool is_guess : 1;            /* Nothing shows that the code keeps the frame pointer that the rule follows. */
	bool is_foreseen : 1; /* It comes from the code ahead, which need not show that a frame pointer is set. */
};

_Static_assert(sizeof(struct unwind_rule) == 16, "four rules fit a cache line");

/* Finds rules, and remembers the functions that it had to analyse. Zero-initialise it; not thread-safe. */
struct rule_finder {
	struct table functions;
};

/* `address` is of the instruction that is about to run, or, with `in_call`, within the call that is running. */
struct unwind_rule rule_find(struct rule_finder *finder, struct image *image, link_addr address, bool in_call);
void rule_finder_free(struct rule_finder *finder);

/* Follows the frame pointer to the saved one and the return address beside it. */
struct unwind_rule rule_of_frame_record(bool loses_stack_pointer);
struct code_window code_window_at(struct image *image, link_addr address);

static inline struct unwind_rule rule_ending(enum stack_end end)
{
	return (struct unwind_rule){.kind = RULE_END, .end = end};
}
