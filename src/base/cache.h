/* A disposable folder of what is slow to work out again. Nothing here fails: an entry that cannot be written is not
 * kept, and one that is damaged is not found. Any number of threads and processes may use one folder. */
#pragma once
#include "base/cursor.h"
#include "base/vec.h"

#include <stdatomic.h>

struct cache {
	const char *folder; /* NULL turns it off. */
	uint64_t limit;     /* In bytes. The entries that have gone unused the longest make room. */
};

/* All that an entry depends on. It is stored and compared in full. */
typedef VEC(uint8_t) cache_key;

void cache_key_add(cache_key *key, const void *bytes, size_t size);
/* `text` may be NULL. */
void cache_key_add_text(cache_key *key, const char *text);

static inline void cache_key_add_number(cache_key *key, uint64_t number)
{
	cache_key_add(key, &number, sizeof(number));
}

/* Maps the entry, for input_unmap(). `kind` ends the file's name. */
bool cache_read(const struct cache *cache, const char *kind, const cache_key *key, struct span *contents);
/* Once `*gives_up` is set, it drops an entry that is still far from written. That may be NULL. */
void cache_write(const struct cache *cache, const char *kind, const cache_key *key, struct span contents,
                 const atomic_bool *gives_up);
