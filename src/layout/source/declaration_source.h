/* A declaration in a proposed layout, made of the old one's own text. */
#pragma once
#include "layout/advice/advice.h"

#include <stdio.h>

/* Whether the source is there, and still compiles with its items in the order of the layout. */
bool source_can_be_reordered(const struct type_advice *advice);
void source_write_reordered(FILE *out, const struct type_advice *advice);
/* Like text_put(), but it keeps tabs and line ends. */
void source_put(FILE *out, const char *text);

/* Padding that must be declared as a field. */
struct gap {
	uint64_t offset, size;
};

/* Filler is all gap. Rust and Go cannot align one field, so there it gets a gap before it. */
struct gap gap_before(const struct type *type, const struct proposed_layout *layout,
                      const struct placed_member *placed);
void gap_write(FILE *out, const struct type *type, struct gap gap);
