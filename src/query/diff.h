/* Compares the runs of two sides in absolute cost, by names that survive a rebuild, and says which changes noise could
 * explain: that of sampling, and with more than one run on a side that between the runs. */
#pragma once
#include "base/notices.h"
#include "query/histogram.h"

struct diff_side {
	const char *path;
	VEC(const struct selected *) runs; /* At least one. */
};

struct cost_change {
	const char *label;             /* Untrusted text; NULL in an event's total. */
	struct place place;            /* One that has the label. */
	struct sample_counts old, new; /* The samples of all runs, and the period of a typical one. */
	double delta;                  /* Of the period. */
	double noise;                  /* The largest delta that noise explains. */
};

struct event_diff {
	const struct profile_event *old, *new;
	const struct slice **slices; /* For each old run, and then each new one. */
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

/* Fails for a run without samples, or with too many events. */
MUST_CHECK struct error *diff_check_run(const char *path, const struct selected *run);
/* Fails where the sides have no event in common, and mentions those that only one has. */
MUST_CHECK struct error *diff_compare(struct diff *diff, struct notices *notices);
void diff_free(struct diff *diff);
/* Of all the accesses to the types that the name matches, for profiles that have types. */
struct cost_change diff_of_type(const struct diff *diff, const struct event_diff *event, const char *name);

static inline bool diff_has_spread(const struct diff *diff)
{
	return diff->old.runs.count + diff->new.runs.count > 2;
}

/* "sampling noise" or "the spread between runs". */
const char *diff_noise_name(const struct diff *diff);

bool change_is_noise(const struct cost_change *change);
/* Of the old cost; infinite where there was none. */
double change_percent(const struct cost_change *change);
