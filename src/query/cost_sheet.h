/* A profile reduced to costs by name: all that stays comparable when a program is rebuilt and its addresses and
 * offsets move. */
#pragma once
#include "base/intern.h"
#include "profile/profile.h"

enum cost_key { COST_BY_FIELD, COST_BY_TYPE, COST_BY_SYMBOL, COST_BY_DSO, COST_KEY_COUNT };

/* Untrusted text. Those that the sheet's key does not use may be NULL. */
struct cost_names {
	const char *type, *field, *symbol, *dso;
};

struct cost_row {
	struct cost_label {
		const char *name;  /* Of the type, symbol or binary. */
		const char *field; /* Or NULL. */
	} label;
	struct sample_counts counts;
};

struct cost_event {
	const char *name;
	bool is_nanoseconds;
	struct sample_counts total;
	struct table rows; /* Of struct cost_row. */
};

/* It owns its text. */
struct cost_sheet {
	const char *path;
	enum cost_key key;
	VEC(struct cost_event) events; /* Those with samples. */
	struct interner names;
};

#define AUTO_COST_SHEET CLEANUP(cost_sheet_free)

struct cost_sheet cost_sheet_new(const char *path, enum cost_key key);
void cost_sheet_free(struct cost_sheet *sheet);

void cost_sheet_add_event(struct cost_sheet *sheet, const char *name, bool is_nanoseconds, struct sample_counts total);
/* To the last event. Array indexes are dropped from a field, and suffixes such as ".isra.0" from a symbol. */
void cost_sheet_add(struct cost_sheet *sheet, const struct cost_names *names, struct sample_counts counts);
/* The profile must have types if the key is a field or a type. */
void cost_sheet_add_profile(struct cost_sheet *sheet, const struct profile *profile);
