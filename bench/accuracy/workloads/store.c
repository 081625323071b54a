/* A key-value store whose time goes to libc and to helpers that take `char *` or `void *`: keys in an arena, text with
 * a header before its pointer, a dictionary with callbacks, tagged pointers and a `T **link` that walks a list. */
#include "trace.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HELPER static __attribute__((noinline))

enum { KEYS = 40, BUCKETS = 16, ARENA_SIZE = 4096, LOG_SIZE = 512, LEAF_TAG = 1 };

struct text {
	uint16_t length, capacity;
	char bytes[];
};

struct entry {
	void *key;
	union {
		void *bytes;
		long number;
	} value;
	struct entry *next;
};

struct dictionary {
	struct entry **buckets;
	uint32_t (*hash)(const void *key);
	bool (*equal)(const void *a, const void *b);
};

struct node {
	const char *key;
	struct node *next;
	uint32_t version;
};

struct branch {
	uintptr_t children[2];
	unsigned bit;
};

struct leaf {
	uint32_t hash, hits;
	char name[24];
};

struct store {
	struct dictionary values;
	struct node *ordered;
	uintptr_t index;
	char *arena, *log;
	size_t arena_used, log_used;
	char *requests[KEYS];
};

static char *new_text(const char *bytes, const char *owner)
{
	size_t length = strlen(bytes);
	struct text *text = malloc(sizeof(*text) + length + 1);
	TRACK_SIZED(struct text, text, sizeof(*text) + length + 1, 1, owner);
	text->length = text->capacity = (uint16_t)length;
	return memcpy(text->bytes, bytes, length + 1);
}

static size_t text_length(const char *text)
{
	return ((const struct text *)(text - sizeof(struct text)))->length;
}

HELPER uint32_t hash_bytes(const void *data, size_t size)
{
	uint32_t hash = 2166136261;
	for (const unsigned char *byte = data; size--; byte++)
		hash = (hash ^ *byte) * 16777619;
	return hash;
}

static uint32_t hash_text(const void *key)
{
	return hash_bytes(key, text_length(key));
}

static bool texts_equal(const void *a, const void *b)
{
	return text_length(a) == text_length(b) && memcmp(a, b, text_length(a)) == 0;
}

HELPER struct entry *look_up(struct dictionary *dictionary, const void *key)
{
	struct entry **link = &dictionary->buckets[dictionary->hash(key) % BUCKETS];
	while (*link && !dictionary->equal((*link)->key, key))
		link = &(*link)->next;
	if (!*link) {
		struct entry *entry = *link = calloc(1, sizeof(*entry));
		TRACK_OWNED(struct entry, entry, 1, "dictionary.buckets in store.values");
		entry->key = new_text(key, "entry.key in dictionary.buckets store.values");
		entry->value.bytes = strdup("a value that is longer than one vector register");
		TRACK_DATA(entry->value.bytes, strlen(entry->value.bytes) + 1,
		           "entry.value in dictionary.buckets store.values");
	}
	return *link;
}

/* Both start with their length. */
HELPER int compare_keys(const char *a, const char *b)
{
	int order = memcmp(a + 1, b + 1, (size_t)(*a < *b ? *a : *b));
	return order ? order : *a - *b;
}

HELPER struct node *seek(struct store *store, const char *key)
{
	struct node **link = &store->ordered;
	int order = 1;
	while (*link && (order = compare_keys((*link)->key, key)) < 0)
		link = &(*link)->next;
	if (order == 0)
		return *link;
	size_t key_size = ((size_t)*key + 8) & ~(size_t)7;
	struct node *node = (struct node *)(store->arena + store->arena_used);
	store->arena_used += sizeof(*node) + key_size;
	TRACK_OWNED(struct node, node, 1, "store.ordered store.arena");
	TRACK_DATA(node + 1, key_size, "node.key store.arena in store.ordered");
	*node = (struct node){memcpy(node + 1, key, (size_t)*key + 1), *link};
	return *link = node;
}

static uintptr_t new_index(unsigned bit)
{
	if (bit == 4) {
		struct leaf *leaf = calloc(1, sizeof(*leaf));
		TRACK_OWNED(struct leaf, leaf, 1, "store.index");
		return (uintptr_t)leaf | LEAF_TAG;
	}
	struct branch *branch = malloc(sizeof(*branch));
	TRACK_OWNED(struct branch, branch, 1, "store.index");
	*branch = (struct branch){{new_index(bit + 1), new_index(bit + 1)}, bit};
	return (uintptr_t)branch;
}

HELPER void count_hit(struct store *store, const char *name, uint32_t hash)
{
	uintptr_t at = store->index;
	while (!(at & LEAF_TAG))
		at = ((struct branch *)at)->children[hash >> ((struct branch *)at)->bit & 1];
	struct leaf *leaf = (struct leaf *)(at & ~(uintptr_t)LEAF_TAG);
	if (leaf->hash != hash || strcmp(leaf->name, name) != 0) {
		leaf->hash = hash;
		memcpy(leaf->name, name, strlen(name) + 1);
	}
	leaf->hits++;
}

HELPER void append_to_log(struct store *store, const void *bytes, size_t size)
{
	if (store->log_used + size > LOG_SIZE) {
		memset(store->log, 0, store->log_used);
		store->log_used = 0;
	}
	memcpy(store->log + store->log_used, bytes, size);
	store->log_used += size;
}

static void serve(struct store *store, unsigned request)
{
	const struct entry *entry = look_up(&store->values, store->requests[request % KEYS]);
	append_to_log(store, entry->value.bytes, strlen(entry->value.bytes));
	char key[32] = {(char)text_length(entry->key)};
	memcpy(key + 1, entry->key, (size_t)key[0]);
	const struct node *node = seek(store, key);
	count_hit(store, entry->key, hash_bytes(node->key, 8) + node->version);
}

int main(void)
{
	static struct store *volatile running;
	struct store *store = running = malloc(sizeof(*store));
	*store = (struct store){{calloc(BUCKETS, sizeof(struct entry *)), hash_text, texts_equal},
	                        .index = new_index(0),
	                        .arena = malloc(ARENA_SIZE),
	                        .log = malloc(LOG_SIZE)};
	for (int i = 0; i < KEYS; i++) {
		char name[24];
		snprintf(name, sizeof(name), "%d:user", i * i * 7919 % 10007);
		store->requests[i] = new_text(name, "store.requests");
	}
	TRACK(struct store, store, 1);
	TRACK_DATA(store->values.buckets, BUCKETS * sizeof(struct entry *), "dictionary.buckets in store.values");
	TRACK_DATA(store->log, LOG_SIZE, "store.log");
	for (unsigned request = 0; trace_round(); request += 7)
		serve(running, request);
	return 0;
}
