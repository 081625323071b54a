/* The columns of a profile's tables. Adding, ordering, merging, saving and loading all work from this description, so
 * a member of a row that has no column is lost. */
#pragma once
#include "profile/profile.h"

enum column_kind {
	COLUMN_NUMBER,
	COLUMN_WORD, /* A value of an enum. It is saved by name, so the enum may be reordered. */
	COLUMN_TEXT,
	COLUMN_ID,
	COLUMN_LIST, /* struct id_list */
};

enum column_flag {
	COLUMN_OPTIONAL = 1, /* In a saved profile, the text may be NULL or the id NO_ID. */
	COLUMN_SUMMED = 2,   /* Merged rows add it up. */
	COLUMN_UNSAVED = 4,
	COLUMN_RISING = 8, /* Mostly; its differences are saved, which are small. */
};

struct column {
	const char *name; /* In the saved format. */
	size_t offset, size;
	enum column_kind kind;
	unsigned flags;
	enum profile_table target;
	uint64_t limit; /* A word or a number is below it, unless it is 0. */
	const char *(*word)(unsigned value);
};

enum table_life {
	LIVES_IF_NAMED, /* While a row that lives refers to it. */
	LIVES_ALWAYS,
	LIVES_WITH_FIRST_ID, /* While the row that its first column names does. */
};

struct table_shape {
	const char *name;
	size_t offset, row_size; /* Of its vector in struct profile. */
	const struct column *columns;
	size_t column_count;
	/* Rows that agree in the columns before this one are merged: sums are added, and of the rest the least row's
	 * stay. 0 means all columns. */
	size_t key_count;
	enum table_life life;
	bool keeps_repeats;
	bool is_ordered_by_rest; /* By the columns after the key, and only then by that. */
};

#define EACH_COLUMN(column, shape)                                                                                     \
	for (const struct column *(column) = (shape)->columns; (column) < (shape)->columns + (shape)->column_count;    \
	     (column)++)

extern const struct table_shape table_shapes[PROFILE_TABLE_COUNT];

/* The vector of any table. */
struct __attribute__((may_alias)) any_rows {
	char *items;
	size_t count, capacity;
};

static inline struct any_rows *table_rows(const struct profile *profile, enum profile_table table)
{
	return (struct any_rows *)((char *)profile + table_shapes[table].offset);
}

static inline char *table_row(const struct profile *profile, enum profile_table table, size_t index)
{
	return table_rows(profile, table)->items + index * table_shapes[table].row_size;
}

/* For numbers, words and ids. Both architectures are little-endian. */
static inline uint64_t column_number(const struct column *column, const char *row)
{
	const char *at = row + column->offset;
	uint64_t wide;
	uint32_t usual;
	uint16_t narrow;
	switch (column->size) {
	case sizeof(wide):
		return memcpy(&wide, at, sizeof(wide)), wide;
	case sizeof(usual):
		return memcpy(&usual, at, sizeof(usual)), usual;
	case sizeof(narrow):
		return memcpy(&narrow, at, sizeof(narrow)), narrow;
	default:
		return (uint8_t)*at;
	}
}

static inline void column_set_number(const struct column *column, char *row, uint64_t number)
{
	memcpy(row + column->offset, &number, column->size);
}

static inline const char **column_text(const struct column *column, const char *row)
{
	return (const char **)(row + column->offset);
}

/* A list's ids, or the one id of COLUMN_ID, which may be NO_ID; none for other kinds. */
static inline struct id_list column_ids(const struct column *column, const char *row)
{
	if (column->kind == COLUMN_LIST)
		return *(const struct id_list *)(row + column->offset);
	return (struct id_list){(const uint32_t *)(row + column->offset), column->kind == COLUMN_ID};
}

/* For a profile whose log has none of their samples. Finish it afterwards. */
void profile_drop_empty_tallies(struct profile *profile);
