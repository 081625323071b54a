/* Builds part of a binary file in memory, for formats that state a part's size before the part. */
#pragma once
#include "base/vec.h"

#include <stdint.h>
#include <stdio.h>

typedef VEC(uint8_t) byte_buffer;

static inline void buffer_put_bytes(byte_buffer *buffer, const void *bytes, size_t size)
{
	VEC_RESERVE(buffer, size);
	memcpy(buffer->items + buffer->count, bytes, size);
	buffer->count += size;
}

static inline void buffer_put_u32(byte_buffer *buffer, uint32_t value)
{
	buffer_put_bytes(buffer, &value, sizeof(value));
}

static inline void buffer_put_u64(byte_buffer *buffer, uint64_t value)
{
	buffer_put_bytes(buffer, &value, sizeof(value));
}

static inline void buffer_put_uleb(byte_buffer *buffer, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		VEC_PUSH(buffer, (uint8_t)(value | 0x80));
	VEC_PUSH(buffer, (uint8_t)value);
}

/* With its NUL. */
static inline void buffer_put_string(byte_buffer *buffer, const char *text)
{
	buffer_put_bytes(buffer, text, strlen(text) + 1);
}

/* Writes the bytes, and frees them. */
static inline void buffer_drain(byte_buffer *buffer, FILE *stream)
{
	if (buffer->count)
		fwrite(buffer->items, 1, buffer->count, stream);
	VEC_FREE(buffer);
}
