/* The heap by type, then by site, then by chain of callers. The selection chooses the samples; the counts are always
 * the whole run's. Sums of several runs add their peaks. */
#pragma once
#include "query/selection.h"

struct heap_figures {
	struct sample_counts time; /* Of accesses to the objects. */
	uint64_t inferred_samples; /* Among those. */
	uint64_t allocations, bytes, resizes, never_freed;
	uint64_t peak_objects, peak_bytes;
	uint64_t smallest, largest;
	struct heap_cost allocating, freeing;
	uint64_t agreeing_samples, disagreeing_samples;
	/* At the peak: padding, what the allocator rounds up, and members that no sampled function uses. */
	uint64_t hole_bytes, spare_bytes, unused_bytes;
	uint64_t touched_bytes; /* At the peak: the cache lines with used members, of the records, or else sites, with
	                           samples. */
	uint64_t lifetimes[HEAP_LIFETIME_CLASSES];
};

struct heap_group {
	const struct allocation *first; /* It has what the group shares. */
	struct heap_figures figures;
	struct {
		struct heap_group *items; /* The costliest first. */
		size_t count;
	} parts;
};

struct heap_summary {
	const struct slice *slice;
	struct heap_group all;   /* Its parts are types, theirs are sites, and theirs are chains of callers. */
	uint64_t named_bytes;    /* At the peak, with a type or an owner. */
	bool has_allocator_time; /* The event is the one that the recorder charged to the sites. */
	struct sample_counts by_kind[ALLOCATION_KIND_COUNT];
	uint64_t cache_sizes[HEAP_CACHE_LEVELS]; /* Of the first recording with the heap. */
	struct arena arena;
};

#define AUTO_HEAP_SUMMARY CLEANUP(heap_summary_free)

bool profile_has_heap(const struct profile *profile);
/* For a profile with layouts; outlines tell more exactly which members are used. */
struct heap_summary heap_summarise(const struct slice *slice);
void heap_summary_free(struct heap_summary *summary);

/* The median, in nanoseconds, to within a factor of 1.5. False where most of the objects were never freed. */
bool heap_typical_lifetime(const struct heap_figures *figures, uint64_t *nanoseconds);
/* "struct node", "char[]", "struct message + data", or "(no type)". */
const char *allocation_type_label(const struct allocation *allocation, struct arena *arena);
/* The smallest level, from 1, that holds so many bytes; or 0. */
unsigned heap_cache_level(const struct heap_summary *summary, uint64_t bytes);
