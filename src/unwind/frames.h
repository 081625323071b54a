/* What the sources of frames share. Each adds to the unwinder's stack, and returns why it stopped. */
#pragma once
#include "unwind/unwind.h"

enum stack_end unwind_stack_copy(struct unwinder *unwinder, const struct located_sample *located);
/* Strips a pointer authentication code, whose width depends on how the recorded kernel was built. */
runtime_addr unsigned_return_address(const struct located_sample *located, const struct unwind_abi *abi,
                                     uint64_t address);

static inline bool add_frame(struct unwinder *unwinder, uint32_t waypoint, runtime_addr address)
{
	if (unwinder->depth >= unwinder->depth_limit)
		return false;
	unwinder->frames[unwinder->depth] = waypoint;
	unwinder->addresses[unwinder->depth++] = address;
	return true;
}
