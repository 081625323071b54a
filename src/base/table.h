/* A hash map of fixed-size entries, kept densely in the order of insertion. Not thread-safe.
 *
 * An entry is a struct whose first member is its key. Keys are compared as bytes, so they must have no padding.
 * Adding moves the entries: hold an index, not a pointer, across table_add(). */
#pragma once
#include "base/memory.h"

#include <stdbool.h>
#include <stdint.h>

struct table {
	size_t key_size, entry_size;
	void *entries;
	size_t count;
	struct table_slot *slots;
	size_t slot_count;
};

#define TABLE_OF(entry_type, key_member)                                                                               \
	((struct table){.key_size = sizeof(__typeof__(((entry_type *)0)->key_member)),                                 \
	                .entry_size = sizeof(entry_type)})
#define AUTO_TABLE CLEANUP(table_free)

void *table_find(const struct table *table, const void *key);
/* The entry for `key`; a new one is zero past its key. `added` may be NULL. */
NEVER_NULL void *table_add(struct table *table, const void *key, bool *added);
struct table table_copy(const struct table *table);
/* Leaves the table empty and usable. */
void table_free(struct table *table);

static inline void *table_at(const struct table *table, size_t index)
{
	return (char *)table->entries + index * table->entry_size;
}

static inline size_t table_index(const struct table *table, const void *entry)
{
	return (size_t)((const char *)entry - (const char *)table->entries) / table->entry_size;
}
