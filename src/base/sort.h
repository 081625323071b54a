/* Sorting large vectors several times as fast as qsort(), where a number decides most of the order. */
#pragma once
#include "base/vec.h"

#include <stdint.h>

/* Sorts by `key` in linear time, and items with equal keys by `compare`; without one they keep their order. */
void sort_by_key(void *items, size_t count, size_t size, uint64_t (*key)(const void *item),
                 int (*compare)(const void *left, const void *right));
/* The same, for a key that lies in each item. */
void sort_by_field(void *items, size_t count, size_t size, size_t key_offset);

#define VEC_SORT_BY_KEY(vec, key, compare) sort_by_key((vec)->items, (vec)->count, VEC_ITEM_SIZE(vec), key, compare)
#define VEC_SORT_BY(vec, field)                                                                                        \
	({                                                                                                             \
		_Static_assert(sizeof((vec)->items->field) == 8, "the key must have 64 bits");                         \
		sort_by_field((vec)->items, (vec)->count, VEC_ITEM_SIZE(vec),                                          \
		              offsetof(__typeof__(*(vec)->items), field));                                             \
	})
