#include "base/sort.h"

#include <stdbool.h>

enum { DIGIT_BITS = 11, DIGIT_COUNT = 1 << DIGIT_BITS };

/* The passes move these, and the items themselves only once. */
struct keyed {
	uint64_t key;
	size_t index;
};

static void sort_by_digit(const struct keyed *from, struct keyed *to, size_t count, unsigned shift)
{
	size_t starts[DIGIT_COUNT + 1] = {0};
	for (size_t i = 0; i < count; i++)
		starts[(from[i].key >> shift) % DIGIT_COUNT + 1]++;
	for (size_t digit = 1; digit < DIGIT_COUNT; digit++)
		starts[digit] += starts[digit - 1];
	for (size_t i = 0; i < count; i++)
		to[starts[(from[i].key >> shift) % DIGIT_COUNT]++] = from[i];
}

/* Follows each cycle of the permutation, so that the items need no second copy. */
static void permute(char *items, size_t count, size_t size, struct keyed *order)
{
	AUTO_FREE char *held = memory_resize(NULL, size, 1);
	for (size_t first = 0; first < count; first++) {
		if (order[first].index == first)
			continue;
		memcpy(held, items + first * size, size);
		for (size_t at = first, next; order[at].index != at; at = next) {
			next = order[at].index;
			memcpy(items + at * size, next == first ? held : items + next * size, size);
			order[at].index = at;
		}
	}
}

/* `order` has room for as many entries again. Returns the half that holds them sorted. */
static struct keyed *sort_keys(struct keyed *order, size_t count)
{
	uint64_t varying = 0;
	bool is_sorted = true;
	for (size_t i = 1; i < count; i++) {
		varying |= order[i].key ^ order[0].key;
		is_sorted &= order[i - 1].key <= order[i].key;
	}
	for (struct keyed *spare = order + count; varying && !is_sorted;) {
		unsigned shift = (unsigned)__builtin_ctzll(varying);
		struct keyed *sorted = spare;
		sort_by_digit(order, sorted, count, shift);
		spare = order;
		order = sorted;
		varying &= ~((uint64_t)(DIGIT_COUNT - 1) << shift);
	}
	return order;
}

void sort_by_field(void *items, size_t count, size_t size, size_t key_offset)
{
	if (count < 2)
		return;
	AUTO_FREE struct keyed *keys = memory_resize(NULL, count, 2 * sizeof(*keys));
	for (size_t i = 0; i < count; i++) {
		keys[i].index = i;
		memcpy(&keys[i].key, (char *)items + i * size + key_offset, sizeof(keys[i].key));
	}
	permute(items, count, size, sort_keys(keys, count));
}

void sort_by_key(void *items, size_t count, size_t size, uint64_t (*key)(const void *item),
                 int (*compare)(const void *left, const void *right))
{
	if (count < 2)
		return;
	AUTO_FREE struct keyed *keys = memory_resize(NULL, count, 2 * sizeof(*keys));
	for (size_t i = 0; i < count; i++)
		keys[i] = (struct keyed){key((char *)items + i * size), i};
	struct keyed *order = sort_keys(keys, count);
	permute(items, count, size, order);
	for (size_t first = 0, end = 0; compare && first < count; first = end) {
		while (end < count && order[end].key == order[first].key)
			end++;
		if (end - first > 1)
			qsort((char *)items + first * size, end - first, size, compare);
	}
}
