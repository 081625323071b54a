/* Address ranges that were laid over one another in turn, and which of them was on top at a given turn.
 * It is a segment tree: n ranges take O(n log n) to index however they overlap, and a question O(log^2 n). */
#pragma once
#include "base/vec.h"

#include <stdint.h>

struct laid_range {
	uint64_t start, end;
	uint32_t turn; /* At least 1. */
};

struct range_index {
	VEC(uint64_t) bounds;
	uint32_t *first_turn; /* For each node, where its turns start. */
	uint32_t *turns;
};

/* The ranges come by rising turn. */
struct range_index range_index_build(const struct laid_range *ranges, size_t count);
void range_index_free(struct range_index *index);

/* The last turn up to `turn` whose range holds `address`, or 0. Narrows [*first, *last], which holds the address, to
 * addresses that have the same answer. */
uint32_t range_index_find(const struct range_index *index, uint64_t address, uint32_t turn, uint64_t *first,
                          uint64_t *last);
