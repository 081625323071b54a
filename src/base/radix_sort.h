/* A stable sort by a 64-bit key in linear time, several times as fast as qsort() on a large binary's addresses. */
#pragma once
#include "base/vec.h"

#define VEC_SORT_BY(vec, field)                                                                                        \
	({                                                                                                             \
		_Static_assert(sizeof((vec)->items->field) == 8, "the key must have 64 bits");                         \
		radix_sort((vec)->items, (vec)->count, VEC_ITEM_SIZE(vec),                                             \
		           offsetof(__typeof__(*(vec)->items), field));                                                \
	})

void radix_sort(void *items, size_t count, size_t item_size, size_t key_offset);
