/* Location expressions and lists, from their bytes alone. Malformed bytes cost the answers that depend on them. */
#pragma once
#include "base/cursor.h"
#include "debuginfo/variables.h"

enum { LOCATION_PIECE_LIMIT = 32 };

/* What the bytes mean in their unit and function. */
/* See debuginfo_host.address_shift. The addresses that mark dropped code stay. */
static inline uint64_t shifted_address(uint64_t address, uint64_t shift)
{
	return address && address < UINT64_MAX - 1 ? address + shift : address;
}

struct location_context {
	uint16_t version;
	uint8_t address_size, offset_size;
	uint8_t register_count; /* General registers are numbered below this. */
	bool is_split;
	link_addr base;
	/* An entry of the unit's table of addresses. */
	bool (*indexed_address)(void *unit, uint64_t index, uint64_t *value);
	void *unit;
	uint64_t address_shift;            /* The host's. */
	const struct location *frame_base; /* Its base, register and offset; NULL where it is not known. */
};

/* Fills in the pieces that `struct location` can express, but for their range and variable; returns how many. */
size_t location_read_expression(const struct location_context *context, struct span expression,
                                struct location pieces[LOCATION_PIECE_LIMIT]);

struct location_list {
	struct cursor cursor; /* It has failed where the list is malformed. */
	link_addr base;       /* Starts as the context's. */
};

/* The next entry that has a range, which may be empty. False at the end. */
bool location_list_next(const struct location_context *context, struct location_list *list, struct link_range *range,
                        struct span *expression);
