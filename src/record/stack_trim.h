/* The kernel gives every stack copy its full size, however little of it is stack. This keeps the part in use:
 * a copy that comes out shorter than the event asks for reaches the top of its stack. */
#pragma once
#include "base/table.h"
#include "perfdata/encode.h"

struct stack_trimmer {
	struct table processes;
	byte_buffer trimmed;
};

void stack_trimmer_init(struct stack_trimmer *trimmer);
void stack_trimmer_free(struct stack_trimmer *trimmer);
/* For a process that has a new stack: after an exec, or a fork that reuses an id. */
void stack_trimmer_forget(struct stack_trimmer *trimmer, uint32_t pid);
/* Returns the sample, or a shorter one that lasts until the next call. */
const struct perf_event_header *stack_trim(struct stack_trimmer *trimmer, const struct perf_event_attr *attr,
                                           const struct perf_event_header *sample);
