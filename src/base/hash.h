/* Fast hashing for in-memory tables. The values are the same in every run, but are not for storing. */
#pragma once
#include <stdint.h>
#include <string.h>

static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
	unsigned __int128 product = (unsigned __int128)(hash ^ word ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;
	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_bytes(const void *bytes, size_t size)
{
	const char *at = bytes;
	uint64_t hash = hash_mix(0, size), word;
	for (; size >= sizeof(word); at += sizeof(word), size -= sizeof(word)) {
		memcpy(&word, at, sizeof(word));
		hash = hash_mix(hash, word);
	}
	if (!size)
		return hash;
	for (word = 0; size; size--)
		word = word << 8 | (uint8_t)at[size - 1];
	return hash_mix(hash, word);
}

static inline uint64_t hash_string(const char *text)
{
	return hash_bytes(text, strlen(text));
}
