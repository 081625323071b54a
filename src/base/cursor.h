/* The one reader of untrusted little-endian bytes. A read past the end gives zero and sets `failed` for good,
 * so a parser reads a whole structure and checks once. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct span {
	const uint8_t *bytes;
	size_t size;
};

struct cursor {
	const uint8_t *start, *at, *end;
	bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	const uint8_t *start = bytes ? bytes : (const void *)"";
	return (struct cursor){start, start, start + (bytes ? size : 0), false};
}

static inline struct cursor cursor_of(struct span span)
{
	return cursor_over(span.bytes, span.size);
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return (size_t)(cursor->end - cursor->at);
}

static inline size_t cursor_position(const struct cursor *cursor)
{
	return (size_t)(cursor->at - cursor->start);
}

static inline void cursor_fail(struct cursor *cursor)
{
	cursor->failed = true;
	cursor->at = cursor->end;
}

/* The next `size` bytes, in place, or NULL. */
static inline const void *cursor_take(struct cursor *cursor, uint64_t size)
{
	if (__builtin_expect(size > cursor_left(cursor), 0)) {
		cursor_fail(cursor);
		return NULL;
	}
	cursor->at += size;
	return cursor->at - size;
}

static inline const void *cursor_array(struct cursor *cursor, uint64_t count, uint64_t item_size)
{
	uint64_t size;
	return cursor_take(cursor, __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

/* A cursor over the next `size` bytes. */
static inline struct cursor cursor_slice(struct cursor *cursor, uint64_t size)
{
	struct cursor slice = cursor_over(cursor_take(cursor, size), size);
	slice.failed = cursor->failed;
	return slice;
}

static inline void cursor_seek(struct cursor *cursor, uint64_t position)
{
	if (cursor->failed)
		return;
	cursor->at = cursor->start;
	cursor_take(cursor, position);
}

/* An unsigned number of at most 8 bytes. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
	uint64_t value = 0;
	const void *bytes = cursor_take(cursor, size <= sizeof(value) ? size : UINT64_MAX);
	if (bytes && size <= sizeof(value))
		memcpy(&value, bytes, size);
	return value;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
	return (uint8_t)cursor_unsigned(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
	return (uint16_t)cursor_unsigned(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	return (uint32_t)cursor_unsigned(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	return cursor_unsigned(cursor, 8);
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0, shift = 0;
	uint8_t byte;
	do {
		byte = cursor_u8(cursor);
		if (shift < 64)
			value |= (uint64_t)(byte & 0x7f) << shift;
		shift += 7;
	} while (byte & 0x80);
	return is_signed && shift < 64 && (byte & 0x40) ? value | UINT64_MAX << shift : value;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
	return cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
	return (int64_t)cursor_leb128(cursor, true);
}

/* A NUL-terminated string, in place; "" where it has no end. */
static inline const char *cursor_string(struct cursor *cursor)
{
	const char *text = cursor_take(cursor, strnlen((const char *)cursor->at, cursor_left(cursor)) + 1);
	return text ? text : "";
}
