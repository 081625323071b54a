/* Holds a new build's structs against those that were hot in a baseline. What is hot comes from the baseline alone, and
 * the rest from the layouts, so the answer is the same on any machine. */
#pragma once
#include "query/diff.h"

struct struct_shape {
	uint64_t size;
	size_t hot_lines; /* That its hot fields lie on, where it starts a cache line. */
};

struct layout_change {
	const char *name;   /* Untrusted text, as the fields' names are. */
	const char *binary; /* The name of one whose code accessed it. */
	double percent;     /* Of the baseline. */
	bool is_found;      /* In the new build. */
	struct struct_shape old, new;
	const char *hot_fields, *lost_fields; /* "state, lru.next". The new build lacks the second, or they are NULL. */
};

/* Set the first group. */
struct layout_check {
	const struct diff_side *baseline;
	/* The new build's record that stands for the old one, or NULL. `users` are the symbols of the functions that
	 * accessed it. */
	const struct type *(*find)(const void *context, const struct type *old, struct name_list users);
	const void *context;

	VEC(struct layout_change) changes; /* The hottest first. */
	struct arena texts;
};

#define AUTO_LAYOUT_CHECK CLEANUP(layout_check_free)

/* For profiles with layouts. */
void layout_check_run(struct layout_check *check);
void layout_check_free(struct layout_check *check);
/* As `find`, with a struct diff_side for its context. It knows only the types that have samples. */
const struct type *record_in_runs(const void *side, const struct type *old, struct name_list users);

static inline bool layout_is_worse(const struct layout_change *change)
{
	return change->is_found &&
	       (change->new.size > change->old.size || change->new.hot_lines > change->old.hot_lines);
}
