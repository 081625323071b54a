/* Compares two cost sheets in absolute cost, and says which changes sampling alone could explain. */
#pragma once
#include "query/cost_sheet.h"

struct cost_change {
	struct cost_label label; /* Its name is NULL in an event's total. */
	struct sample_counts old, new;
	double delta; /* Of the period. */
	double noise; /* The largest delta that sampling explains. */
};

struct event_diff {
	const struct cost_event *old, *new;
	struct cost_change total;
	VEC(struct cost_change) rows; /* The largest change first. */
};

/* It points into its sheets. */
struct diff {
	const struct cost_sheet *old, *new;
	VEC(struct event_diff) events;
};

#define AUTO_DIFF CLEANUP(diff_free)

/* Fails where the sheets have no event in common, and mentions those that only one has. */
MUST_CHECK struct error *diff_sheets(const struct cost_sheet *old, const struct cost_sheet *new,
                                     struct notices *notices, struct diff *diff);
void diff_free(struct diff *diff);

bool change_is_noise(const struct cost_change *change);
/* Of the old cost; infinite where there was none. */
double change_percent(const struct cost_change *change);
