/* Joins one sample with the objects that are live in the replay. */
#pragma once
#include "perfdata/encode.h"
#include "record/heap/replay.h"

struct joining {
	const struct perf_event_attr *attr; /* As the kernel has it. */
	bool drops_stack;
	bool is_charged; /* Its time in the allocator counts. */
	bool is_in_time; /* The replay stands at its instant, and knows every object. */
};

/* The sample with its objects, in `buffer`. */
const struct perf_event_header *heap_join(struct replay *replay, const struct perf_event_header *sample,
                                          const struct joining *joining, byte_buffer *buffer);
