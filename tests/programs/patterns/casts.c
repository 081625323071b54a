/* Ways to reach a field that no variable's type describes. The comments are as in pointers.c. */
#include <ctype.h>
#include <stddef.h>
#include <stdint.h>

#define CASE __attribute__((noinline))

struct node {
	long key;
	long spare[15];
	long next;
};
struct tree {
	long weight;
	uintptr_t left, right;
};
struct header {
	long length, capacity;
};
struct item {
	long key, weight, value;
};
struct __attribute__((packed)) text8 {
	unsigned char used, room, kind;
	char bytes[];
};
struct __attribute__((packed)) text32 {
	unsigned used, room;
	unsigned char kind;
	char bytes[];
};
struct entry {
	long hash;
	struct entry *chain;
	void *value;
};
struct table {
	long mask;
	struct entry **buckets;
	struct entry *oldest;
};
struct arena {
	char *memory;
	unsigned root;
};
struct account {
	long number, balance;
};
struct session {
	long token, expires;
};
struct slot {
	int tag;
	union {
		struct account *account;
		struct session *session;
	} as;
};
struct bag {
	size_t count;
	void *items;
	void **pointers;
};
struct chunk {
	struct chunk *older;
	size_t size;
};

#define HEADER(items) ((struct header *)(items)-1)
#define LENGTH(items) (HEADER(items)->length)
#define TEXT(bits, bytes) ((struct text##bits *)((bytes) - sizeof(struct text##bits)))
#define AT(arena, offset) ((struct item *)((arena)->memory + (offset)))

/* expect: node.next */
CASE long byte_offset(struct node *base, long offset, long steps)
{
	while (steps--)
		offset = ((struct node *)((char *)base + offset))->next;
	return offset;
}

/* expect: arena.memory arena.root item.value */
CASE long offset_into_an_arena(const struct arena *arena)
{
	return ((struct item *)(arena->memory + arena->root))->value;
}

/* expect: arena.memory item.weight */
CASE long offset_by_a_macro(const struct arena *arena, unsigned offset)
{
	return AT(arena, offset)->weight;
}

/* expect: tree.weight tree.left */
CASE long tagged_pointer(uintptr_t tagged)
{
	long sum = 0;
	while (tagged & 1) {
		sum += ((struct tree *)(tagged & ~(uintptr_t)7))->weight;
		tagged = ((struct tree *)(tagged & ~(uintptr_t)7))->left;
	}
	return sum;
}

/* expect: tree.right */
CASE uintptr_t tag_subtracted(uintptr_t tagged)
{
	return ((struct tree *)(tagged - 1))->right;
}

/* expect: item.value */
CASE long tag_in_the_high_bits(struct item *tagged)
{
	return ((struct item *)((uintptr_t)tagged & 0xffffffffffff))->value;
}

/* expect: header.length item.key */
CASE long header_before_an_array(struct item *items)
{
	return ((struct header *)items - 1)->length + items[0].key;
}

/* expect: header.length item.weight */
CASE long header_by_a_macro(struct item *items, long index)
{
	return index < LENGTH(items) ? items[index].weight : 0;
}

/* expect: text8.used text32.used
 * allow: text8.kind text32.kind */
CASE size_t header_before_text(const char *bytes)
{
	return bytes[-1] ? TEXT(32, bytes)->used : TEXT(8, bytes)->used;
}

/* expect: item.weight
 * allow: chunk.size */
CASE long payload_after_a_header(struct chunk *chunk)
{
	return ((struct item *)(chunk + 1))->weight;
}

/* expect: entry.hash entry.chain...
 * allow: table.oldest... */
CASE struct entry **link_that_walks(struct table *table, long hash)
{
	struct entry **link = &table->oldest;
	while (*link && (*link)->hash != hash)
		link = &(*link)->chain;
	return link;
}

/* expect: entry.hash ...entry.chain...
 * allow: table.mask table.buckets... */
CASE void link_from_a_bucket(struct table *table, long hash)
{
	for (struct entry **link = &table->buckets[hash & table->mask]; *link; link = &(*link)->chain) {
		if ((*link)->hash == hash) {
			*link = NULL;
			return;
		}
	}
}

/* expect: entry.value account.balance */
CASE long void_cast_in_place(const struct entry *entry)
{
	return ((struct account *)entry->value)->balance;
}

/* expect: session.expires */
CASE int void_compared(const void *a, const void *b)
{
	return ((const struct session *)a)->expires < ((const struct session *)b)->expires;
}

/* expect: bag.count bag.items account.balance */
CASE long void_as_an_array(const struct bag *bag)
{
	long sum = 0;
	for (size_t i = 0; i < bag->count; i++)
		sum += ((struct account *)bag->items)[i].balance;
	return sum;
}

/* expect: bag.pointers bag.pointers[] session.token */
CASE long array_of_void_pointers(const struct bag *bag, long index)
{
	return ((struct session *)bag->pointers[index])->token;
}

/* expect: account.balance
 * allow: slot.as... */
CASE long union_of_alike_pointers(const struct slot *slot)
{
	return slot->as.account->balance;
}

/* expect: item.key */
CASE void payload_after_a_record(struct item *item, const char *bytes, unsigned char size)
{
	item->key = size;
	char *payload = (char *)(item + 1);
	__asm__ volatile("movq %2, -8(%0, %1)" : : "r"(payload), "r"((size_t)size), "r"(bytes) : "memory");
}

/* expect: __locale_struct.__ctype_b[] __locale_struct.__ctype_tolower[] */
CASE int character_tables(unsigned char letter)
{
	return isalpha(letter) + tolower(letter);
}

// The second load has the line, the offset and the size of `item->weight`, but none of the union's pointers is to an
// item.
/* expect: slot.as... */
CASE long union_beside_another_member(const struct slot *slot, const struct item *item)
{
	long value;
	__asm__("movq %1, %0; movq 8(%0), %0" : "=r"(value) : "m"(slot->as), "r"(0 ? item->weight : 0));
	return value;
}

int main(void)
{
	return 0;
}
