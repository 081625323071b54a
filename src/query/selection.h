/* The way out of a profile. Every view, export and piece of advice starts from a selection of its samples. */
#pragma once
#include "base/notices.h"
#include "process/sample_filter.h"
#include "query/dimensions.h"
#include "query/stacks.h"

enum { NAME_FILTER_LIMIT = 8 };

struct name_filter {
	const struct dimension *dimension;
	struct name_list names;
};

/* As in perf, a time or a CPU chooses the samples that shares are of, as a label does; the other filters choose among
 * those. */
struct selection {
	struct profile_wants wants; /* The view's. A profile that holds more is shown as one that holds just this. */
	struct sample_filter samples;
	bool times_are_chosen; /* The profile was loaded from no others, and may have no log. */
	struct {
		struct name_filter items[NAME_FILTER_LIMIT];
		size_t count;
	} filters;
	bool parts_follow_functions; /* A filter that names f passes f.cold too. */
	struct notices *notices;     /* For what views have to say; or NULL. */
	uint64_t time_quantum;       /* In nanoseconds, where quanta are wanted. */
};

struct tally_range {
	const struct tally *items;
	size_t count;
};

/* The selected samples of one event. */
struct slice {
	const struct selected *selected;
	const struct profile *profile;
	const struct profile_event *event;
	struct sample_counts total; /* What shares are of. */
	uint64_t precise_samples;   /* Of those. */
	struct tally_range tallies; /* In the profile's order. A tally's stack is in selected->stacks. */
	struct tally_range all;     /* The same, and after them the rest of the total. */
};

struct selected {
	const struct profile *profile;
	struct selection selection;
	VEC(struct slice) events; /* One for each of the profile's. */
	struct stacks stacks;     /* Empty unless the samples have stacks that were wanted, or frames were. */
	bool has_callers;         /* The first of those. */
	bool is_estimated;        /* Times were chosen or told apart in a log that is thinned. */
	VEC(struct tally) tallies;
	uint32_t *origins; /* For each of those: the profile's tally that it is, or is a part of. */
	bool *passes;      /* For each of the profile's tallies: all but its time. */
};

#define AUTO_SELECTED CLEANUP(selected_free_pointee)

/* An empty list adds none. */
void selection_add_filter(struct selection *selection, const char *dimension, struct name_list names);
/* The names of the filter for a dimension; none where there is no such filter. */
struct name_list selection_filter(const struct selection *selection, const struct dimension *dimension);
bool selection_is_filtered(const struct selection *selection);

static inline bool selection_reads_times(const struct selection *selection)
{
	return selection->samples.times.count && !selection->times_are_chosen;
}

/* What a profile must hold for it. */
struct profile_wants selection_wants(const struct selection *selection);

/* The cost follows the profile's tallies; with times, also the samples between the first and the last that is chosen.
 * The profile must outlive it. */
NEVER_NULL struct selected *select_samples(const struct profile *profile, const struct selection *selection);
void selected_free(struct selected *selected);

static inline void selected_free_pointee(struct selected **selected)
{
	selected_free(*selected);
}

static inline bool selected_undoes_skid(const struct selected *selected)
{
	return selected->selection.wants.instructions && !selected->profile->keeps_skid;
}

/* The location that a site's samples are shown at. */
static inline uint32_t selected_location(const struct selected *selected, uint32_t site)
{
	const struct site *row = &selected->profile->sites.items[site];
	const struct profile_wants *wants = &selected->selection.wants;
	/* Among several instructions that may have run last, only their types can choose. */
	bool is_charged_by_type = row->answer != NO_ID && !row->access.exists &&
	                          attribution_is_typed(profile_answer(selected->profile, row->answer));
	return wants->types || (wants->instructions && !is_charged_by_type) ? row->charged : row->sampled;
}

static inline struct place place_of_tally(const struct selected *selected, const struct tally *tally)
{
	return place_at(selected->profile, tally, selected_location(selected, tally->site));
}

struct place place_of_frame(const struct selected *selected, const struct tally *tally, uint32_t frame);
/* For a caller's place; the tallies of a slice have passed. */
bool place_passes(const struct selected *selected, const struct place *place);

typedef VEC(const struct logged_sample *) logged_list;

/* The selected ones of the single samples, by time. Each stands for 2 ^ profile->log_thinning. The caller frees the
 * vector. */
logged_list selected_log(const struct selected *selected);
