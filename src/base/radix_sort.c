#include "base/radix_sort.h"

#include <stdbool.h>
#include <stdint.h>

enum { DIGIT_BITS = 11, DIGIT_COUNT = 1 << DIGIT_BITS };

/* The passes move these, and the items themselves only once. */
struct ticket {
	uint64_t key;
	size_t index;
};

static void sort_by_digit(const struct ticket *from, struct ticket *to, size_t count, unsigned shift)
{
	size_t starts[DIGIT_COUNT + 1] = {0};
	for (size_t i = 0; i < count; i++)
		starts[(from[i].key >> shift) % DIGIT_COUNT + 1]++;
	for (size_t digit = 1; digit < DIGIT_COUNT; digit++)
		starts[digit] += starts[digit - 1];
	for (size_t i = 0; i < count; i++)
		to[starts[(from[i].key >> shift) % DIGIT_COUNT]++] = from[i];
}

/* Follows each cycle of the permutation, so that no second array of items is needed. */
static void put_in_order(char *items, size_t count, size_t item_size, struct ticket *order)
{
	AUTO_FREE char *held = memory_resize(NULL, 1, item_size);
	for (size_t first = 0; first < count; first++) {
		memcpy(held, items + first * item_size, item_size);
		for (size_t at = first, from; (from = order[at].index) != at; at = from) {
			memcpy(items + at * item_size, from == first ? held : items + from * item_size, item_size);
			order[at].index = at;
		}
	}
}

static uint64_t key_at(const char *keys, size_t index, size_t item_size)
{
	uint64_t key;
	memcpy(&key, keys + index * item_size, sizeof(key));
	return key;
}

void radix_sort(void *items, size_t count, size_t item_size, size_t key_offset)
{
	if (count < 2)
		return;
	const char *keys = (const char *)items + key_offset;
	uint64_t varying = 0;
	bool is_sorted = true;
	for (size_t i = 1; i < count; i++) {
		varying |= key_at(keys, i, item_size) ^ key_at(keys, 0, item_size);
		is_sorted &= key_at(keys, i - 1, item_size) <= key_at(keys, i, item_size);
	}
	if (is_sorted)
		return;
	AUTO_FREE struct ticket *tickets = memory_resize(NULL, 2 * count, sizeof(*tickets));
	struct ticket *from = tickets, *to = tickets + count;
	for (size_t i = 0; i < count; i++)
		from[i] = (struct ticket){key_at(keys, i, item_size), i};
	for (unsigned shift = (unsigned)__builtin_ctzll(varying); shift < 64; shift += DIGIT_BITS) {
		if ((varying >> shift) % DIGIT_COUNT == 0)
			continue;
		sort_by_digit(from, to, count, shift);
		struct ticket *sorted = to;
		to = from;
		from = sorted;
	}
	put_in_order(items, count, item_size, from);
}
