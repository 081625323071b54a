/* What `record --heap` adds to perf.data, in places that perf passes over.
 *
 * Each sample's PERF_SAMPLE_RAW field lists the objects that its registers or its data address pointed into at that
 * instant. The stacks that made them, and their counts, are RECORD_EVENT_UPDATE records of kinds that perf does not
 * know. docs/internals/heap.md gives the layout. */
#pragma once
#include "base/vec.h"
#include "perfdata/sample.h"

enum heap_update {
	HEAP_UPDATE_START = 0x70616568, /* "heap" */
	HEAP_UPDATE_STACK,
	HEAP_UPDATE_COUNTS,
	HEAP_UPDATE_END,
};

enum {
	HEAP_STACK_BITS = 20,
	HEAP_STACK_LIMIT = (1 << HEAP_STACK_BITS) - 1,
	HEAP_STACK_OF_FILES = HEAP_STACK_LIMIT, /* Marks a mapped file, which is not counted. */
	HEAP_DEPTH_LIMIT = 255,
	HEAP_CACHE_LEVELS = 4,
	/* Class n holds the lifetimes, in nanoseconds, that have n bits. The last starts at 20 hours. */
	HEAP_LIFETIME_CLASSES = 48,
};

struct heap_cost {
	uint64_t samples, period; /* Of the recording's first event. */
};

/* Of the objects that one stack made. An object that is resized keeps its stack, and counts as another allocation. */
struct heap_counts {
	uint64_t allocations, bytes;
	uint64_t resizes, mappings; /* Among the allocations. */
	uint64_t never_freed;
	/* When all stacks of all processes together had the most bytes. Spare ones were handed out but not asked for.
	 */
	uint64_t peak_objects, peak_bytes, peak_spare_bytes;
	uint64_t smallest, largest, size_divisor; /* Of the sizes that are not 0. */
	struct heap_cost allocating, freeing;
	uint64_t lifetimes[HEAP_LIFETIME_CLASSES];
};

/* The same stack in another process is the same one. */
struct heap_stack {
	uint32_t pid, depth; /* The frames are return addresses in this process at this time, innermost first. */
	uint64_t time;
	const uint64_t *frames;
	struct heap_counts counts;
};

struct recorded_heap {
	bool is_present;
	bool is_whole;                           /* The recorder got as far as writing the counts. */
	uint64_t cache_sizes[HEAP_CACHE_LEVELS]; /* Of data, from level 1, on the recorded machine; or 0. */
	uint64_t dropped_calls, unseen_programs;
	struct {
		struct heap_stack *items; /* In the recording's arena. */
		size_t count;
	} stacks;
};

enum heap_sample_state {
	HEAP_SAMPLE_UNSEEN, /* The objects of its process were not known at that time. */
	HEAP_SAMPLE_JOINED,
	HEAP_SAMPLE_ALLOCATING,
	HEAP_SAMPLE_FREEING,
	HEAP_SAMPLE_MEASURING, /* In the allocator, for the preloaded library. */
};

struct heap_object {
	runtime_addr start;
	uint64_t size;
	uint32_t stack; /* Check it against the recording's stacks. */
};

/* The field is this plus the state, then two words for each object. */
#define HEAP_SAMPLE_TAG UINT32_C(0x70616800)

enum heap_sample_state sample_heap_state(const struct sample *sample);
/* False where none of the sample's objects has that address. */
bool sample_heap_object(const struct sample *sample, runtime_addr address, struct heap_object *object);

/* Adds the second's to the first. */
void heap_counts_add(struct heap_counts *sum, const struct heap_counts *more);
void heap_counts_note_size(struct heap_counts *counts, uint64_t size);
