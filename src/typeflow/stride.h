/* A stride says that a quantity varies by multiples of it; 0 says that it does not vary. */
#pragma once
#include <stdint.h>

/* The stride of something that varies by multiples of `stride` and of `step`. */
static inline uint32_t stride_with(uint32_t stride, int64_t step)
{
	uint64_t a = stride, b = step < 0 ? -(uint64_t)step : (uint64_t)step;
	while (b) {
		uint64_t rest = a % b;
		a = b;
		b = rest;
	}
	return a <= INT32_MAX ? (uint32_t)a : 1;
}

/* From 0 to just below `size`, for negative offsets too. */
static inline int64_t offset_modulo(int64_t offset, uint64_t size)
{
	if (size == 0 || size > INT64_MAX)
		return offset;
	int64_t rest = offset % (int64_t)size;
	return rest < 0 ? rest + (int64_t)size : rest;
}
