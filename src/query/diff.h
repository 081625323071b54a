/* Compares two selections in absolute cost, by names that survive a rebuild, and says which changes sampling alone
 * could explain. */
#pragma once
#include "base/notices.h"
#include "query/histogram.h"

struct diff_side {
	const char *path;
	const struct selected *selected;
};

struct cost_change {
	const char *label;  /* Untrusted text; NULL in an event's total. */
	struct place place; /* One that has the label. */
	struct sample_counts old, new;
	double delta; /* Of the period. */
	double noise; /* The largest delta that sampling explains. */
};

struct event_diff {
	const struct profile_event *old, *new;
	struct cost_change total;
	VEC(struct cost_change) rows; /* The largest change first. */
};

/* Set the first three. It points into its sides. */
struct diff {
	struct diff_side old, new;
	const struct dimension *key; /* From lasting_dimension(). */
	VEC(struct event_diff) events;
	struct arena labels;
};

#define AUTO_DIFF CLEANUP(diff_free)

/* Fails where the sides have no event in common, and mentions those that only one has. */
MUST_CHECK struct error *diff_compare(struct diff *diff, struct notices *notices);
void diff_free(struct diff *diff);

bool change_is_noise(const struct cost_change *change);
/* Of the old cost; infinite where there was none. */
double change_percent(const struct cost_change *change);
