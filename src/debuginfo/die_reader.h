/* Inside debuginfo/: walks a unit's DIEs from their bytes. libdw takes a lock and a hash lookup for every question
 * about a DIE, and reads a subtree again for each of its ancestors, which is too slow for passes over a whole unit or
 * binary. Nothing here writes to shared state, so several threads may walk at once. */
#pragma once
#include "base/cursor.h"
#include "base/vec.h"

#include <dwarf.h>

enum { DIE_DEPTH_LIMIT = 512, DIE_ATTRIBUTE_LIMIT = 255, VARYING_SIZE = -1 };

/* All that the size of a form depends on. */
struct die_format {
	uint8_t address_size, offset_size, reference_size;
};

/* The attributes that can be asked for. */
enum key {
	KEY_NAME,
	KEY_BYTE_SIZE,
	KEY_LINE,
	KEY_TYPE,
	KEY_LOCATION,
	KEY_SIBLING,
	KEY_SPECIFICATION,
	KEY_ORIGIN,
	KEY_DECLARATION,
	KEY_SIGNATURE,
	KEY_LINKAGE_NAME,
	KEY_CONSTANT,
	KEY_CODE, /* DW_AT_high_pc or DW_AT_ranges. */
	KEY_LANGUAGE,
	KEY_STRING_OFFSETS,
	KEY_SPLIT_NAME,
	KEY_COUNT,
};

struct attribute_layout {
	uint16_t form;
	int16_t size, offset; /* Either may be VARYING_SIZE. */
	int64_t constant;     /* DW_FORM_implicit_const's. */
};

struct abbreviation {
	uint64_t code;
	uint32_t first_attribute;
	uint16_t tag;
	int16_t size; /* Of all its attributes, or VARYING_SIZE. */
	uint8_t attribute_count;
	uint8_t keys[KEY_COUNT]; /* Which attribute each is, counted from 1; 0 where it has none. */
	bool has_children;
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
	uint16_t form;     /* 0 where the DIE has no such attribute. */
	uint64_t number;   /* A constant, an offset or an index. */
	struct span bytes; /* A block, or a string that stands in the DIE. */
};

/* The DIE at an offset in the unit. False for a null entry and for damage. */
bool die_reader_at(const struct die_reader *reader, uint64_t offset, struct raw_die *die);
bool die_reader_first_child(const struct die_reader *reader, const struct raw_die *die, struct raw_die *child);
/* The slow way to any attribute, by its index. */
struct raw_attribute die_reader_decode(const struct die_reader *reader, const struct raw_die *die, size_t index);

static inline struct raw_attribute die_reader_attribute(const struct die_reader *reader, const struct raw_die *die,
                                                        enum key key)
{
	size_t number = die->abbreviation->keys[key];
	if (!number)
		return (struct raw_attribute){0};
	const struct attribute_layout *layout =
		&reader->abbreviations->attributes.items[die->abbreviation->first_attribute + number - 1];
	uint64_t word;
	size_t left = (size_t)(reader->unit.bytes + reader->unit.size - die->attributes);
	/* Nearly always it is a small number at a known place. */
	if (layout->offset == VARYING_SIZE || layout->size < 0 || layout->size > 4 ||
	    (size_t)layout->offset + sizeof(word) > left)
		return die_reader_decode(reader, die, number - 1);
	memcpy(&word, die->attributes + layout->offset, sizeof(word));
	return (struct raw_attribute){layout->form,
	                              (uint64_t)layout->constant | (word & ~(UINT64_MAX << 8 * layout->size))};
}

/* The offset in the unit that the attribute refers to, or 0. */
static inline uint64_t die_reader_reference(const struct die_reader *reader, const struct raw_die *die, enum key key)
{
	struct raw_attribute attribute = die_reader_attribute(reader, die, key);
	return attribute.form >= DW_FORM_ref1 && attribute.form <= DW_FORM_ref_udata ? attribute.number : 0;
}

static inline bool raw_die_has(const struct raw_die *die, enum key key)
{
	return die->abbreviation->keys[key];
}

/* Returns whether to go below the DIE. */
typedef bool raw_die_visitor(void *context, const struct raw_die *die, unsigned depth);
/* Visits each DIE below `root`, parents first, with a depth of 0 for its children. Returns what is damaged, or NULL. */
const char *die_reader_walk(const struct die_reader *reader, const uint8_t *root, raw_die_visitor *visit,
                            void *context);
