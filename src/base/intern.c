#include "base/intern.h"

#include "base/hash.h"

struct interned {
	uint64_t hash;
	char *bytes;
	size_t size;
};

uint32_t intern_bytes(struct interner *interner, const void *bytes, size_t size)
{
	if (!interner->entries.entry_size)
		interner->entries = TABLE_OF(struct interned, hash);
	/* Unequal bytes with one hash take the next free key. */
	for (uint64_t hash = hash_bytes(bytes, size);; hash++) {
		bool added;
		struct interned *entry = table_add(&interner->entries, &hash, &added);
		if (added) {
			entry->bytes = arena_zeroed(&interner->arena, size + 1, 1);
			entry->size = size;
			if (size)
				memcpy(entry->bytes, bytes, size);
		}
		if (added || (entry->size == size && (!size || memcmp(entry->bytes, bytes, size) == 0)))
			return (uint32_t)table_index(&interner->entries, entry);
	}
}

bool interner_has(const struct interner *interner, const void *bytes, size_t size)
{
	for (uint64_t hash = hash_bytes(bytes, size);; hash++) {
		const struct interned *entry = interner_count(interner) ? table_find(&interner->entries, &hash) : NULL;
		if (!entry || (entry->size == size && (!size || memcmp(entry->bytes, bytes, size) == 0)))
			return entry != NULL;
	}
}

const char *intern_string(struct interner *interner, const char *text)
{
	return interned_bytes(interner, intern_bytes(interner, text, strlen(text)), NULL);
}

const void *interned_bytes(const struct interner *interner, uint32_t id, size_t *size)
{
	const struct interned *entry = table_at(&interner->entries, id);
	if (size)
		*size = entry->size;
	return entry->bytes;
}

void interner_free(struct interner *interner)
{
	arena_free(&interner->arena);
	table_free(&interner->entries);
}
