#include "base/arena.h"

#include <stdint.h>
#include <string.h>
#include <sys/param.h>

enum { ALIGNMENT = 8, FIRST_CHUNK = 1024, LARGEST_CHUNK = 64 * 1024 };

struct arena_chunk {
	struct arena_chunk *next;
	_Alignas(ALIGNMENT) char bytes[];
};

static char *add_chunk(struct arena *arena, size_t size)
{
	struct arena_chunk *chunk = memory_zeroed(1, sizeof(*chunk) + size);
	chunk->next = arena->chunks;
	arena->chunks = chunk;
	return chunk->bytes;
}

void *arena_zeroed(struct arena *arena, size_t count, size_t size)
{
	size_t bytes;
	if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
		memory_exhausted();
	bytes = roundup(MAX(bytes, 1), ALIGNMENT);
	if (bytes > arena->room) {
		arena->chunk_size = MIN(MAX(2 * arena->chunk_size, FIRST_CHUNK), LARGEST_CHUNK);
		if (bytes > arena->chunk_size / 4)
			return add_chunk(arena, bytes);
		arena->next = add_chunk(arena, arena->chunk_size);
		arena->room = arena->chunk_size;
	}
	char *memory = arena->next;
	arena->next += bytes;
	arena->room -= bytes;
	return memory;
}

void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size)
{
	void *copy = arena_zeroed(arena, count, size);
	return count && size ? memcpy(copy, items, count * size) : copy;
}

char *arena_string(struct arena *arena, const char *text)
{
	return arena_copy(arena, text, strlen(text) + 1, 1);
}

char *arena_format(struct arena *arena, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	AUTO_FREE char *text = string_vformat(format, arguments);
	va_end(arguments);
	return arena_string(arena, text);
}

void arena_free(struct arena *arena)
{
	for (struct arena_chunk *chunk = arena->chunks, *next; chunk; chunk = next) {
		next = chunk->next;
		free(chunk);
	}
	*arena = (struct arena){0};
}
