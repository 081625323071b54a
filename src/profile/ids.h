/* An id is the index of a row in one of a profile's tables. */
#pragma once
#include <stddef.h>
#include <stdint.h>

enum { NO_ID = UINT32_MAX };

struct id_list {
	const uint32_t *items;
	size_t count;
};
