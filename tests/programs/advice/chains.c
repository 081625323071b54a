/* A hash table whose entries and keys are blocks of their own, far apart. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT = 1 << 17 };

struct entry {
	struct entry *next;
	char *key;
};

static struct entry *entries[COUNT];

__attribute__((noinline)) static long count_matches(const struct entry *entry, char first)
{
	long found = 0;
	for (; entry; entry = entry->next)
		found += entry->key[0] == first;
	return found;
}

int main(void)
{
	for (size_t i = 0; i < COUNT; i++)
		entries[i] = malloc(sizeof(struct entry));
	for (size_t i = 0; i < COUNT; i++) {
		struct entry *entry = entries[i * 7919 % COUNT];
		size_t size = i % 2 ? 40 : 90;
		entry->key = memset(malloc(size), 'a', size);
	}
	for (size_t i = 0; i < COUNT; i++)
		entries[i * 30011 % COUNT]->next = i + 1 < COUNT ? entries[(i + 1) * 30011 % COUNT] : NULL;
	long found = 0;
	for (int first = 'a'; first <= 'z'; first++)
		found += count_matches(entries[0], (char)first);
	printf("%ld\n", found);
}
