#include "process/range_index.h"

#include <sys/param.h>

/* With n bounds, leaf i is node n + i, and stands for the addresses from bound i up to the next. Node k's parent is
 * node k / 2. */

static int compare_bounds(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static size_t bounds_up_to(const struct range_index *index, uint64_t address)
{
	return sorted_count_at_most(index->bounds.items, index->bounds.count, sizeof(uint64_t), 0, address);
}

static void collect_bounds(struct range_index *index, const struct laid_range *ranges, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		VEC_PUSH(&index->bounds, ranges[i].start);
		VEC_PUSH(&index->bounds, ranges[i].end);
	}
	VEC_SORT(&index->bounds, compare_bounds);
	size_t distinct = 0;
	VEC_EACH (bound, &index->bounds)
		if (!distinct || *bound != index->bounds.items[distinct - 1])
			index->bounds.items[distinct++] = *bound;
	index->bounds.count = distinct;
}

/* Until there is room for the turns it counts them; then it fills each node's share from the end. */
static void add_turn(struct range_index *index, size_t node, uint32_t turn)
{
	if (index->turns)
		index->turns[--index->first_turn[node]] = turn;
	else
		index->first_turn[node]++;
}

static void cover_ranges(struct range_index *index, const struct laid_range *ranges, size_t count)
{
	for (size_t i = count; i--;) {
		size_t low = index->bounds.count + bounds_up_to(index, ranges[i].start) - 1;
		size_t high = index->bounds.count + bounds_up_to(index, ranges[i].end) - 1;
		for (; low < high; low /= 2, high /= 2) {
			if (low & 1)
				add_turn(index, low++, ranges[i].turn);
			if (high & 1)
				add_turn(index, --high, ranges[i].turn);
		}
	}
}

struct range_index range_index_build(const struct laid_range *ranges, size_t count)
{
	struct range_index index = {0};
	if (!count)
		return index;
	collect_bounds(&index, ranges, count);
	size_t node_count = 2 * index.bounds.count;
	index.first_turn = memory_zeroed(node_count + 1, sizeof(*index.first_turn));
	cover_ranges(&index, ranges, count);
	for (size_t node = 1; node <= node_count; node++)
		index.first_turn[node] += index.first_turn[node - 1];
	index.turns = memory_zeroed(index.first_turn[node_count], sizeof(*index.turns));
	cover_ranges(&index, ranges, count);
	return index;
}

void range_index_free(struct range_index *index)
{
	VEC_FREE(&index->bounds);
	free(index->first_turn);
	free(index->turns);
}

static uint32_t last_turn_in_node(const struct range_index *index, size_t node, uint32_t turn)
{
	uint32_t low = index->first_turn[node], high = index->first_turn[node + 1];
	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		if (index->turns[middle] <= turn)
			low = middle + 1;
		else
			high = middle;
	}
	return low > index->first_turn[node] ? index->turns[low - 1] : 0;
}

uint32_t range_index_find(const struct range_index *index, uint64_t address, uint32_t turn, uint64_t *first,
                          uint64_t *last)
{
	size_t below = bounds_up_to(index, address);
	if (below < index->bounds.count)
		*last = MIN(*last, index->bounds.items[below] - 1);
	if (!below)
		return 0;
	*first = MAX(*first, index->bounds.items[below - 1]);
	uint32_t found = 0;
	for (size_t node = index->bounds.count + below - 1; node; node /= 2) {
		uint32_t latest = last_turn_in_node(index, node, turn);
		found = MAX(found, latest);
	}
	return found;
}
