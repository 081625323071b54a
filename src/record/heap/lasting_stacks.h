/* The stacks that allocate, for a recording in several files. An object outlives the file in which it was made, and a
 * stack the process that first had it, so each file states them all in a made-up process that maps their binaries. */
#pragma once
#include "record/heap/replay.h"
#include "record/mappings.h"

struct lasting_stacks;

NEVER_NULL struct lasting_stacks *lasting_stacks_new(void);
void lasting_stacks_free(struct lasting_stacks *stacks);
void lasting_stacks_note_code(struct lasting_stacks *stacks, struct code_range code, const struct change *mapping);
/* They are numbered as they are added. */
void lasting_stacks_add(struct lasting_stacks *stacks, const struct heap_process *process,
                        const struct heap_stack *stack);
/* Makes the next call write all of them again. */
void lasting_stacks_rewind(struct lasting_stacks *stacks);
/* Writes those that the file lacks. */
void lasting_stacks_write(struct lasting_stacks *stacks, struct writer *writer, struct mappings *mappings,
                          uint64_t event_id);
