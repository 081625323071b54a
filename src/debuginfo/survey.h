/* Inside debuginfo/: what one walk over a unit's bytes finds, in the order of the file. It takes no lock, so threads
 * survey different units at once. A DIE is named by its offset in the unit. */
#pragma once
#include "debuginfo/unit_reader.h"

/* Function bodies are most of a unit, and few questions need them. */
enum outline_part { OUTSIDE_FUNCTIONS, INSIDE_FUNCTIONS, OUTLINE_PART_COUNT };

typedef VEC(uint64_t) offset_vec;

struct surveyed_child {
	uint64_t offset;
	uint64_t parent; /* A namespace or record, or 0. */
};

struct surveyed_typedef {
	uint64_t target; /* A record or enum without a tag. */
	uint64_t offset;
};

/* A function or a variable. */
struct surveyed_symbol {
	uint64_t offset;
	const char *name; /* As in a symbol table. NULL where only another unit can tell. */
};

struct survey {
	offset_vec records, variables, imports;
	VEC(struct surveyed_child) children; /* Types, namespaces and functions, unless the language is C. */
	struct table typedefs;
	offset_vec distant_typedefs;         /* Their targets lie in other units. */
	VEC(struct surveyed_symbol) symbols; /* Only outside functions. */
	bool uses_type_units;
	const char *damage; /* The rest is then empty. */
};

void survey_unit(const struct unit_reader *reader, enum outline_part part, bool has_scopes, struct survey *survey);
void survey_free(struct survey *survey);
