/* Many allocations with one lifetime. Zero-initialise it; not thread-safe. */
#pragma once
#include "base/memory.h"

struct arena {
	struct arena_chunk *chunks;
	char *next;
	size_t room, chunk_size;
};

#define AUTO_ARENA CLEANUP(arena_free)
#define ARENA_NEW(arena, type, count) ((type *)arena_zeroed(arena, count, sizeof(type)))

/* Aligned to 8 bytes. */
NEVER_NULL void *arena_zeroed(struct arena *arena, size_t count, size_t size);
NEVER_NULL void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size);
NEVER_NULL char *arena_string(struct arena *arena, const char *text);
NEVER_NULL char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);
void arena_free(struct arena *arena);
