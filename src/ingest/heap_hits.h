/* Inside ingest/: which allocation each sample's access went to. The sampled code and the sites inform each other: the
 * accesses give a type to a site that has none, and the site gives a field to an access that has none. */
#pragma once
#include "ingest/heap_sites.h"

struct heap_hit {
	uint32_t allocation; /* In the rows of the sites; NO_ID for a recording without the heap. */
	uint32_t offset; /* In the site's record, where the code gave the access no type; 0 in the preloaded library;
	                    else NO_ID. */
};

struct ingest_heap {
	struct heap_sites sites;
	struct table habits; /* Where accesses of one kind went, when their addresses were known. */
	VEC(struct tally_hit {
		uint32_t tally;
		struct heap_hit hit;
	})
	open_tallies;
};

/* Once the spots are resolved. It walks all samples, whatever the filter; and gives NULL where no input has the heap.
 */
struct ingest_heap *heap_survey(struct ingest *ingest);
void ingest_heap_free(struct ingest_heap *heap);
/* Thread-safe. */
struct heap_hit heap_hit_of(const struct ingest *ingest, uint32_t input, const struct located_sample *located);
/* Once the sites are made: moves each of `open_tallies` that still has no type to a site with the object's, and each of
 * the preloaded library to one with its label. */
void heap_answer_open_tallies(struct ingest *ingest);
