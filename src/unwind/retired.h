/* A precise sample names an instruction that has already run, and the stack pointer has moved with it. */
#pragma once
#include "unwind/step.h"
#include "unwind/unwind.h"

/* Brings a new walk's address and registers into step. After a return it also adds the frames that it passes.
 * False, with walk->end set, where the walk cannot go on. */
bool walk_past_retired(struct unwinder *unwinder, struct frame_walk *walk);
