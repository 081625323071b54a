/* One copy of each distinct string or run of bytes, so that equal ones are equal as pointers and as small ids.
 * Zero-initialise it; not thread-safe. Copies never move, are aligned to 8 bytes and end with a NUL. */
#pragma once
#include "base/arena.h"
#include "base/table.h"

struct interner {
	struct arena arena;
	struct table entries;
};

/* Ids count from 0 in the order of first sight. */
uint32_t intern_bytes(struct interner *interner, const void *bytes, size_t size);
NEVER_NULL const char *intern_string(struct interner *interner, const char *text);
/* `size` may be NULL. */
NEVER_NULL const void *interned_bytes(const struct interner *interner, uint32_t id, size_t *size);
bool interner_has(const struct interner *interner, const void *bytes, size_t size);
void interner_free(struct interner *interner);

static inline size_t interner_count(const struct interner *interner)
{
	return interner->entries.count;
}
