/* Why samples have no type, and what to do about it, in words. */
#pragma once
#include "query/selection.h"

struct unknown_cause {
	double percent;   /* Of the event. */
	const char *text; /* Untrusted, as `cure` is. */
	const char *cure; /* Or NULL. */
};

struct unknown_causes {
	struct unknown_cause items[4];
	size_t count;
};

/* The largest few that reach `percent_limit`. */
struct unknown_causes unknown_causes_of(const struct slice *slice, double percent_limit, struct arena *arena);
/* A note for each large cause that the user can remove. */
void note_unknown_causes(const struct selected *selected, struct notices *notices);
