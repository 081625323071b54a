/* Inside debuginfo/: walks a unit's DIEs from their bytes. libdw takes a lock and a hash lookup for every question
 * about a DIE, and reads a subtree again for each of its ancestors, which is too slow for passes over a whole unit or
 * binary. Nothing here writes to shared state, so several threads may walk at once. */
#pragma once
#include "base/cursor.h"
#include "base/vec.h"

enum { DIE_DEPTH_LIMIT = 512, DIE_ATTRIBUTE_LIMIT = 256, VARYING_SIZE = -1 };

/* All that the size of a form depends on. */
struct die_format {
	uint8_t address_size, offset_size, reference_size;
};

struct attribute_layout {
	uint16_t name, form;
	int32_t size;     /* Or VARYING_SIZE. */
	int64_t constant; /* DW_FORM_implicit_const's. */
};

struct abbreviation {
	uint64_t code;
	uint32_t first_attribute;
	uint16_t attribute_count, tag;
	int32_t size;           /* Of all its attributes, or VARYING_SIZE. */
	int32_t sibling_offset; /* Of a four-byte DW_AT_sibling among them, or VARYING_SIZE. */
	bool has_children, has_name, has_location, has_code, is_declaration;
};

struct abbreviations {
	struct die_format format;
	VEC(struct abbreviation) entries; /* By code. */
	VEC(struct attribute_layout) attributes;
};

/* Replaces what `table` holds. A malformed table ends early. */
void abbreviations_read(struct abbreviations *table, struct cursor bytes, struct die_format format);
void abbreviations_free(struct abbreviations *table);

struct die_reader {
	const struct abbreviations *abbreviations;
	struct span unit; /* From its header on. */
};

struct raw_die {
	const uint8_t *start, *attributes;
	const struct abbreviation *abbreviation;
};

struct raw_attribute {
	uint16_t name, form;
	uint64_t number;   /* A constant, an offset or an index. */
	struct span bytes; /* A block, or a string that stands in the DIE. */
};

/* The DIE at an offset in the unit. False for a null entry and for damage. */
bool die_reader_at(const struct die_reader *reader, uint64_t offset, struct raw_die *die);
bool die_reader_first_child(const struct die_reader *reader, const struct raw_die *die, struct raw_die *child);
/* Returns how many there are. */
size_t die_reader_attributes(const struct die_reader *reader, const struct raw_die *die,
                             struct raw_attribute attributes[DIE_ATTRIBUTE_LIMIT]);

/* Returns whether to go below the DIE. */
typedef bool raw_die_visitor(void *context, const struct raw_die *die, unsigned depth);
/* Visits each DIE below `root`, parents first, with a depth of 0 for its children. Returns what is damaged, or NULL. */
const char *die_reader_walk(const struct die_reader *reader, const uint8_t *root, raw_die_visitor *visit,
                            void *context);
