/* What samples can be grouped and chosen by. Each is one row of the table in dimensions.c, which says all there is to
 * say of it: filters, sort keys, tables and data files need no change for a new one. */
#pragma once
#include "query/place.h"

/* Equal for places that have one value. */
struct dimension_value {
	uint64_t words[3];
};

/* One member of a row in JSON or CSV. */
struct fact {
	enum { FACT_NULL, FACT_TEXT, FACT_NUMBER, FACT_ADDRESS, FACT_FLAG } kind;
	uint64_t number;
	const char *text;
};

enum { FACT_LIMIT = 6, DIMENSION_LIMIT = 24 };

/* Sorted, as name_list_of() leaves it. */
struct name_list {
	const char *const *items;
	size_t count;
};

/* What a value depends on, and so how long it can be remembered. */
enum dimension_basis {
	BASIS_CODE, /* The place's code, so a caller has its own. */
	BASIS_SITE,
	BASIS_THREAD,
	BASIS_TALLY,
};

struct dimension {
	const char *name;  /* As -s takes it. */
	const char *alias; /* Or NULL. */
	const char *title;
	enum dimension_basis basis;
	bool parts_functions; /* Two addresses in one function can differ in it. */
	bool is_never_cut;    /* By a column's width. */
	bool is_sequence;     /* As the first key, its values order the rows, whatever their cost. */
	struct profile_wants wants;
	struct dimension_value (*value)(const struct place *place);
	/* Untrusted, as perf spells it. */
	const char *(*text)(const struct place *place, struct arena *arena);
	/* Its members in a data file; where two dimensions share one, it stands at its first place. */
	const char *members[FACT_LIMIT + 1];
	void (*describe)(const struct place *place, struct arena *arena, struct fact facts[FACT_LIMIT]);
	/* For a filter; NULL where one compares its text. */
	bool (*is_listed)(const struct place *place, struct name_list names);
	const char *label_key; /* For "label:KEY", which has none of those functions: use the next three. */
};

struct dimension_value dimension_value_at(const struct dimension *dimension, const struct place *place);
const char *dimension_text_at(const struct dimension *dimension, const struct place *place, struct arena *arena);
void dimension_describe(const struct dimension *dimension, const struct place *place, struct arena *arena,
                        struct fact facts[FACT_LIMIT]);

/* By its name or alias, in any case; or NULL. */
const struct dimension *dimension_named(const char *name);
/* For "label:KEY"; else NULL. It lives as long as the arena. */
const struct dimension *label_dimension(const char *name, struct arena *arena);
/* NULL-terminated. */
extern const char *dimension_names[];

/* For `diff`: the one whose values survive a rebuild, in place of "typeoff", "type", "sym" or "dso"; or NULL. */
const struct dimension *lasting_dimension(const char *name);

/* A sorted copy of the array. */
struct name_list name_list_of(struct arena *arena, const char *const *names, size_t count);
bool place_is_listed(const struct dimension *dimension, const struct place *place, struct name_list names);
