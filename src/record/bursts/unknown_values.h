/* A sample has no vector registers, so a leg starts with wrong values in them. This follows those values through
 * registers and memory, a block of code at a time, to tell when one would decide a branch or an address. Where it
 * cannot tell which of a block's accesses belongs to which instruction, it errs toward unknown. */
#pragma once
#include "base/table.h"
#include "isa/instruction_effect.h"

struct stored_bytes {
	uint64_t address, size;
};

struct unknown_values {
	register_set registers;
	register_set known_under_mask; /* Of those, the last that a masked load has filled in part. */
	uint8_t mask;
	struct table words; /* Those that have held an unknown value. */
	/* Of the block that is running. */
	VEC(struct stored_bytes) stores;
	bool has_loaded_unknown, has_loaded_own_store;
};

void unknown_values_start(struct unknown_values *unknown);
void unknown_values_free(struct unknown_values *unknown);
void unknown_values_note_load(struct unknown_values *unknown, uint64_t address, uint64_t size);
void unknown_values_note_store(struct unknown_values *unknown, uint64_t address, uint64_t size);
/* After a block has run. False if the real thread may have gone another way. */
bool unknown_values_follow(struct unknown_values *unknown, const struct instruction_effect *effects, size_t count);
