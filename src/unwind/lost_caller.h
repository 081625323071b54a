/* Once a function has returned, its return address lies below the stack pointer, and so outside the copy of the
 * stack. The code can still tell: the caller has a call that reaches the function, and the frame that it has at that
 * call ends in the return address of a call that reaches the caller. */
#pragma once
#include "unwind/step.h"
#include "unwind/unwind.h"

/* `returning` is the waypoint of the return instruction. If just one function fits, adds its frame and moves the
 * walk on to its caller. Where several calls in it fit, the frame has the function's first address. */
bool pass_lost_caller(struct unwinder *unwinder, struct frame_walk *walk, uint32_t returning);

/* Frees unwinder->exits. */
void function_exits_free(struct table *exits);
