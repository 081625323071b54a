#include "base/table.h"

#include "base/hash.h"

struct table_slot {
	uint32_t hash;
	uint32_t position; /* The entry's index plus one; 0 marks a free slot. */
};

/* Most keys are one address, which needs no call. */
static bool is_same_key(const void *a, const void *b, size_t size)
{
	return size == sizeof(uint64_t) ? memcmp(a, b, sizeof(uint64_t)) == 0 : memcmp(a, b, size) == 0;
}

static inline struct table_slot *probe(const struct table *table, const void *key, uint32_t hash)
{
	size_t mask = table->slot_count - 1;
	for (size_t i = hash & mask;; i = (i + 1) & mask) {
		struct table_slot *slot = &table->slots[i];
		if (!slot->position ||
		    (slot->hash == hash && is_same_key(table_at(table, slot->position - 1), key, table->key_size)))
			return slot;
	}
}

static void grow(struct table *table)
{
	size_t slot_count = table->slot_count ? 2 * table->slot_count : 16;
	if (slot_count > UINT32_MAX)
		memory_exhausted();
	struct table_slot *slots = memory_zeroed(slot_count, sizeof(*slots));
	for (size_t old = 0; old < table->slot_count; old++) {
		if (!table->slots[old].position)
			continue;
		size_t i = table->slots[old].hash & (slot_count - 1);
		while (slots[i].position)
			i = (i + 1) & (slot_count - 1);
		slots[i] = table->slots[old];
	}
	free(table->slots);
	table->slots = slots;
	table->slot_count = slot_count;
	table->entries = memory_resize(table->entries, slot_count / 2, table->entry_size);
}

void *table_find(const struct table *table, const void *key)
{
	if (!table->count)
		return NULL;
	uint32_t position = probe(table, key, (uint32_t)hash_bytes(key, table->key_size))->position;
	return position ? table_at(table, position - 1) : NULL;
}

void *table_add(struct table *table, const void *key, bool *added)
{
	if (!table->slots)
		grow(table);
	uint32_t hash = (uint32_t)hash_bytes(key, table->key_size);
	struct table_slot *slot = probe(table, key, hash);
	if (added)
		*added = !slot->position;
	if (slot->position)
		return table_at(table, slot->position - 1);
	if (table->count == table->slot_count / 2) {
		grow(table);
		slot = probe(table, key, hash);
	}
	void *entry = table_at(table, table->count++);
	*slot = (struct table_slot){hash, (uint32_t)table->count};
	memset(entry, 0, table->entry_size);
	return memcpy(entry, key, table->key_size);
}

struct table table_copy(const struct table *table)
{
	struct table copy = *table;
	if (!table->slots)
		return copy;
	copy.entries = memory_resize(NULL, table->slot_count / 2, table->entry_size);
	copy.slots = memory_resize(NULL, table->slot_count, sizeof(*table->slots));
	memcpy(copy.entries, table->entries, table->count * table->entry_size);
	memcpy(copy.slots, table->slots, table->slot_count * sizeof(*table->slots));
	return copy;
}

void table_free(struct table *table)
{
	free(table->entries);
	free(table->slots);
	*table = (struct table){.key_size = table->key_size, .entry_size = table->entry_size};
}
