/* Compares what two sides allocated, by the functions that made the objects. */
#pragma once
#include "query/diff.h"

/* Means over a side's runs. */
struct heap_amounts {
	double peak_objects, peak_bytes, allocations, bytes;
};

struct heap_change {
	const char *function; /* Untrusted text; NULL in the total. */
	struct heap_amounts old, new;
};

/* It points into the sides' profiles. */
struct heap_diff {
	struct heap_change total;
	VEC(struct heap_change) rows; /* The largest change at the peak first. None unless every run has allocations. */
};

#define AUTO_HEAP_DIFF CLEANUP(heap_diff_free)

struct heap_diff heap_diff_of(const struct diff *sides);
void heap_diff_free(struct heap_diff *diff);
