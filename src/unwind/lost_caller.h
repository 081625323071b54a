/* Once a function has returned, its return address lies below the stack pointer, and so outside the copy of the
 * stack. The code can still tell: the caller has a call that reaches the function, and the frame that it has at that
 * call ends in the return address of a call that reaches the caller. */
#pragma once
#include "unwind/step.h"
#include "unwind/unwind.h"

/* `returning` is the waypoint of the return instruction. If just one function fits, adds its frame and moves the
 * walk on to its caller. Where several calls in it fit, the frame has the function's first address. */
bool pass_lost_caller(struct unwinder *unwinder, struct frame_walk *walk, uint32_t returning);

/* A chain of frame pointers skips the caller of a function that has no frame. In Go every other function has one, so
 * just one is missing: the one that `outer_return`'s call entered or, where that is not known, the one that calls the
 * function with a frame of the size that the registers show. `leaf` is the waypoint of `address`. Adds its frame. */
bool add_caller_of_go_leaf(struct unwinder *unwinder, const struct located_sample *located, uint32_t leaf,
                           runtime_addr address, runtime_addr outer_return);

/* Frees unwinder->exits. */
void function_exits_free(struct table *exits);
