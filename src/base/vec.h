/* A growable array. Zero-initialise it; adding items moves them. */
#pragma once
#include "base/memory.h"

#include <string.h>

#define VEC(type)                                                                                                      \
	struct {                                                                                                       \
		__typeof__(type) *items;                                                                               \
		size_t count, capacity;                                                                                \
	}

#define VEC_ITEM_SIZE(vec) sizeof(__typeof__(*(vec)->items))

#define VEC_RESERVE(vec, extra)                                                                                        \
	((vec)->items = vec_reserve((vec)->items, (vec)->count + (extra), &(vec)->capacity, VEC_ITEM_SIZE(vec)))

/* The item is evaluated first, so it may come from the same vector. */
#define VEC_PUSH(vec, ...)                                                                                             \
	({                                                                                                             \
		__typeof__(*(vec)->items) vec_pushed = (__VA_ARGS__);                                                  \
		VEC_RESERVE(vec, 1);                                                                                   \
		(vec)->items[(vec)->count++] = vec_pushed;                                                             \
		(void)0;                                                                                               \
	})

#define VEC_LAST(vec) (&(vec)->items[(vec)->count - 1])

/* Also walks any struct with `items` and `count`. The body must not add to the vector. */
#define VEC_EACH(item, vec)                                                                                            \
	for (__typeof__ (&*(vec)->items)(item) = (vec)->items; (item) && (item) < (vec)->items + (vec)->count; (item)++)

#define VEC_SORT(vec, compare)                                                                                         \
	((vec)->count > 1 ? qsort((vec)->items, (vec)->count, VEC_ITEM_SIZE(vec), compare) : (void)0)

#define VEC_FREE(vec) (free((void *)(vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

/* `AUTO_VEC VEC(int) numbers = {0};` is freed at the end of its scope. */
#define AUTO_VEC CLEANUP(free_pointee)

/* -1, 0 or 1, for sort callbacks. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

NEVER_NULL static inline void *vec_reserve(void *items, size_t wanted, size_t *capacity, size_t item_size)
{
	if (items && wanted <= *capacity)
		return items;
	*capacity = wanted > 2 * *capacity + 8 ? wanted : 2 * *capacity + 8;
	return memory_resize(items, *capacity, item_size);
}

/* How many of the items, sorted by their uint64_t at `key_offset`, have a key of at most `key`. */
static inline size_t sorted_count_at_most(const void *items, size_t count, size_t item_size, size_t key_offset,
                                          unsigned long long key)
{
	size_t low = 0;
	/* The halves are of one size, so that the choice between them needs no branch. */
	for (; count; count /= 2) {
		size_t middle = low + count / 2;
		unsigned long long found;
		memcpy(&found, (const char *)items + middle * item_size + key_offset, sizeof(found));
		low += (count - count / 2) & -(size_t)(found <= key);
	}
	return low;
}

/* The last item whose 64-bit `field` is at most `key`, or NULL, in a vector sorted by that field. */
#define VEC_FLOOR(vec, field, key)                                                                                     \
	({                                                                                                             \
		_Static_assert(sizeof((vec)->items->field) == 8, "the key must have 64 bits");                         \
		size_t vec_at_most = sorted_count_at_most((vec)->items, (vec)->count, VEC_ITEM_SIZE(vec),              \
		                                          offsetof(__typeof__(*(vec)->items), field), key);            \
		vec_at_most ? &(vec)->items[vec_at_most - 1] : NULL;                                                   \
	})
