#include "query/diff.h"

#include "base/paired.h"
#include "elf/demangle.h"
#include "elf/symbol_suffix.h"
#include "query/type_names.h"

#include <math.h>
#include <sys/param.h>

struct strictness {
	double deviations; /* Of sampling. */
	double confidence; /* For the spread between runs; two-sided. */
};

/* A gate asks only whether the cost rose, so 90% lets noise through one time in twenty. Among many rows some always
 * stray that far. */
static const struct strictness for_gates = {2, 0.90}, for_rows = {3, 0.99};

bool change_is_noise(const struct cost_change *change)
{
	return fabs(change->delta) <= change->noise;
}

double change_percent(const struct cost_change *change)
{
	return change->delta ? 100 * change->delta / (double)change->old.period : 0;
}

/* A count of samples has a variance of its own size, and each sample stands for the mean period. A row without
 * samples may have just missed one. */
static double variance_of(struct sample_counts counts, struct sample_counts total)
{
	struct sample_counts typical = counts.samples ? counts : total;
	double period = (double)typical.period / (double)typical.samples;
	return period * period * (counts.samples ? (double)counts.samples : 1);
}

static size_t run_count(const struct diff *diff)
{
	return diff->old.runs.count + diff->new.runs.count;
}

const char *diff_noise_name(const struct diff *diff)
{
	return diff_has_spread(diff) ? "the spread between runs" : "sampling noise";
}

/* `counts` and `totals` have a place for each run. */
static struct cost_change measure(const struct diff *diff, const struct sample_counts *counts,
                                  const struct sample_counts *totals, struct strictness strictness)
{
	size_t olds = diff->old.runs.count, news = diff->new.runs.count;
	AUTO_FREE double *periods = memory_zeroed(olds + news, sizeof(*periods));
	struct cost_change change = {0};
	double variance = 0;
	for (size_t i = 0; i < olds + news; i++) {
		double runs = (double)(i < olds ? olds : news);
		counts_add(i < olds ? &change.old : &change.new, counts[i]);
		periods[i] = (double)counts[i].period;
		variance += variance_of(counts[i], totals[i]) / (runs * runs);
	}
	change.noise = strictness.deviations * sqrt(variance);
	if (diff_has_spread(diff)) {
		struct unpaired_change typical =
			unpaired_change_of(periods, olds, periods + olds, news, strictness.confidence);
		change.old.period = (uint64_t)llround(typical.old);
		change.new.period = (uint64_t)llround(typical.new);
		change.noise = fmax(change.noise, typical.margin);
	}
	change.delta = (double)change.new.period - (double)change.old.period;
	return change;
}

static int compare_labels(const void *left, const void *right)
{
	return strcmp(((const struct cost_change *)left)->label, ((const struct cost_change *)right)->label);
}

static int compare_largest_first(const void *left, const void *right)
{
	const struct cost_change *a = left, *b = right;
	return COMPARE(fabs(b->delta), fabs(a->delta)) ?: COMPARE(b->old.period, a->old.period) ?: compare_labels(a, b);
}

typedef VEC(const struct slice *) slice_list;

/* What one run has of a row. */
struct share {
	struct cost_change row;
	size_t run;
	struct sample_counts counts;
	const char *own_label; /* As that run alone shows it. */
};

typedef VEC(struct share) share_list;

/* Of what was chosen, where there are filters. The caller frees them. */
static struct sample_counts *totals_of(const struct diff *diff, const struct event_diff *event)
{
	struct sample_counts *totals = memory_zeroed(run_count(diff), sizeof(*totals));
	for (size_t run = 0; run < run_count(diff); run++) {
		const struct slice *slice = event->slices[run];
		if (!selection_is_filtered(&slice->selected->selection)) {
			totals[run] = slice->total;
			continue;
		}
		VEC_EACH (tally, &slice->tallies)
			counts_add(&totals[run], tally->counts);
	}
	return totals;
}

static void add_shares(struct diff *diff, const struct slice *slice, size_t run, share_list *shares)
{
	AUTO_HISTOGRAM struct histogram histogram =
		histogram_build(slice, &(struct histogram_options){{{diff->key}, 1}});
	for (uint32_t i = 0; i < histogram.rows.count; i++) {
		const struct histogram_row *row = histogram_row(&histogram, i);
		const struct histogram_cell *cell = histogram_cell(&histogram, row, 0);
		const char *label = arena_string(&diff->labels, cell->label);
		VEC_PUSH(shares, (struct share){{label, cell->place}, run, row->self, label});
	}
}

/* The last of a row's shares describes it, so that is one which has the row's label by itself. */
static int compare_shares(const void *left, const void *right)
{
	const struct share *a = left, *b = right;
	return compare_labels(a, b)
	               ?: COMPARE(strcmp(a->row.label, a->own_label) == 0, strcmp(b->row.label, b->own_label) == 0);
}

static const struct function *function_of(const struct share *share)
{
	return share->row.place.inlined_name ? NULL : place_function(&share->row.place);
}

/* For the shares of one bare name. A JSON report has no parameters, so against one the overloads stay together. */
static void part_overloads(struct diff *diff, struct share *first, struct share *end)
{
	bool has_overloads = false, all_are_mangled = true;
	for (struct share *share = first; share < end; share++) {
		has_overloads |= strcmp(share->row.label, share->own_label) != 0;
		all_are_mangled &= function_of(share) && function_of(share)->name[0] == '_';
	}
	for (struct share *share = first; has_overloads && all_are_mangled && share < end; share++) {
		bool is_bare = strcmp(share->row.label, share->own_label) == 0;
		AUTO_FREE char *whole = is_bare ? demangle_with_parameters(function_of(share)->name) : NULL;
		share->row.label = whole ? arena_string(&diff->labels, whole) : share->own_label;
	}
}

/* A run shows a function's parameters only where it has sampled another overload too. */
static void name_overloads_alike(struct diff *diff, share_list *shares)
{
	VEC_EACH (share, shares) {
		const char *bare = function_of(share) ? function_of(share)->label : NULL;
		if (bare)
			share->row.label =
				arena_format(&diff->labels, "%.*s", (int)length_before_shown_suffixes(bare), bare);
	}
	VEC_SORT(shares, compare_labels);
	for (size_t first = 0, end; first < shares->count; first = end) {
		for (end = first; end < shares->count && !compare_labels(&shares->items[first], &shares->items[end]);)
			end++;
		part_overloads(diff, shares->items + first, shares->items + end);
	}
}

static struct event_diff diff_event(struct diff *diff, const struct slice **slices)
{
	struct event_diff event = {slices[0]->event, slices[diff->old.runs.count]->event, slices};
	AUTO_FREE struct sample_counts *totals = totals_of(diff, &event),
				       *counts = memory_zeroed(run_count(diff), sizeof(*counts));
	AUTO_VEC share_list shares = {0};
	for (size_t run = 0; run < run_count(diff); run++)
		add_shares(diff, slices[run], run, &shares);
	if (diff->key == lasting_dimension("sym"))
		name_overloads_alike(diff, &shares);
	VEC_SORT(&shares, compare_shares);
	VEC_EACH (share, &shares) {
		counts_add(&counts[share->run], share->counts);
		if (share != VEC_LAST(&shares) && compare_labels(share, share + 1) == 0)
			continue;
		struct cost_change row = measure(diff, counts, totals, for_rows);
		row.label = share->row.label;
		row.place = share->row.place;
		VEC_PUSH(&event.rows, row);
		memset(counts, 0, run_count(diff) * sizeof(*counts));
	}
	event.total = measure(diff, totals, totals, for_gates);
	VEC_SORT(&event.rows, compare_largest_first);
	return event;
}

struct cost_change diff_of_type(const struct diff *diff, const struct event_diff *event, const char *name)
{
	AUTO_FREE struct sample_counts *totals = totals_of(diff, event),
				       *counts = memory_zeroed(run_count(diff), sizeof(*counts));
	for (size_t run = 0; run < run_count(diff); run++)
		VEC_EACH (tally, &event->slices[run]->tallies)
			if (type_name_matches(tally_attribution(event->slices[run]->profile, tally)->name, name))
				counts_add(&counts[run], tally->counts);
	struct cost_change change = measure(diff, counts, totals, for_gates);
	change.label = name;
	return change;
}

/* "cycles:u" is "cycles:ppp" as another machine or user records it, while "sched:a" is not "sched:b". */
static size_t length_without_modifiers(const char *name)
{
	const char *colon = strrchr(name, ':');
	return colon && !colon[1 + strspn(colon + 1, "ukhIGHpPSDWe")] ? (size_t)(colon - name) : strlen(name);
}

static bool have_same_name(const struct profile_event *a, const struct profile_event *b)
{
	return a->period_is_nanoseconds == b->period_is_nanoseconds && strcmp(a->name, b->name) == 0;
}

static bool count_the_same(const struct profile_event *a, const struct profile_event *b)
{
	size_t length = length_without_modifiers(a->name);
	if (a->period_is_nanoseconds || b->period_is_nanoseconds)
		return a->period_is_nanoseconds == b->period_is_nanoseconds;
	return length == length_without_modifiers(b->name) && strncmp(a->name, b->name, length) == 0;
}

/* Takes the partners out of `new`. */
static void pair_events(const slice_list *old, slice_list *new, const struct slice **partners,
                        bool (*match)(const struct profile_event *, const struct profile_event *))
{
	for (size_t i = 0; i < old->count; i++) {
		VEC_EACH (other, new) {
			if (partners[i] || !*other || !match(old->items[i]->event, (*other)->event))
				continue;
			partners[i] = *other;
			*other = NULL;
		}
	}
}

static slice_list sampled_events(const struct selected *run)
{
	slice_list list = {0};
	VEC_EACH (slice, &run->events)
		if (selection_is_filtered(&run->selection) ? slice->tallies.count : slice->total.samples)
			VEC_PUSH(&list, slice);
	return list;
}

struct error *diff_check_run(const char *path, const struct selected *run)
{
	/* Pairing them is quadratic. */
	enum { EVENT_LIMIT = 4096 };
	AUTO_VEC slice_list list = sampled_events(run);
	if (list.count > EVENT_LIMIT)
		return error_new("%s: has more than the limit of %d events with samples", path, EVENT_LIMIT);
	if (!list.count && selection_is_filtered(&run->selection))
		return error_cure(error_new("%s: has no samples that the filters pass", path), "widen them");
	return list.count ? NULL : error_cure(error_new("%s: has no samples", path), "record a longer run");
}

static void mention_event(const struct diff *diff, size_t run, const struct slice *slice, struct notices *notices)
{
	if (diff_has_spread(diff))
		notices_add(notices, NOTICE_NOTE, "only some runs have the event %s", slice->event->name);
	else
		notices_add(notices, NOTICE_NOTE, "only %s has the event %s", run ? diff->new.path : diff->old.path,
		            slice->event->name);
}

/* Gives each event of the first run its partner in this one, or NULL. */
static struct error *pair_run(const struct diff *diff, const slice_list *first, size_t run,
                              const struct slice **partners, struct notices *notices)
{
	size_t olds = diff->old.runs.count;
	AUTO_VEC slice_list others =
		sampled_events(run < olds ? diff->old.runs.items[run] : diff->new.runs.items[run - olds]);
	pair_events(first, &others, partners, have_same_name);
	pair_events(first, &others, partners, count_the_same);
	bool has_partner = false;
	VEC_EACH (slice, &others)
		has_partner |= !*slice;
	if (!has_partner)
		return error_cure(error_new("%s has the event %s and %s has %s, which cannot be compared",
		                            diff->old.path, first->items[0]->event->name,
		                            run < olds ? "another of its runs" : diff->new.path,
		                            others.items[0]->event->name),
		                  "record both with the same -e");
	VEC_EACH (slice, &others)
		if (*slice)
			mention_event(diff, run, *slice, notices);
	return NULL;
}

/* A saved profile of several recordings has their sum. */
static void check_recording_counts(const struct diff *diff, const struct event_diff *event, struct notices *notices)
{
	size_t first = MAX(event->slices[0]->profile->inputs.count, 1);
	for (size_t run = 1; run < run_count(diff); run++)
		if (MAX(event->slices[run]->profile->inputs.count, 1) != first)
			notices_add(notices, NOTICE_WARNING,
			            "these profiles add up different numbers of recordings; to compare runs, save each "
			            "by itself, and name their folder");
}

struct error *diff_compare(struct diff *diff, struct notices *notices)
{
	AUTO_VEC slice_list first = sampled_events(diff->old.runs.items[0]);
	AUTO_FREE const struct slice **partners = memory_zeroed(run_count(diff) * first.count, sizeof(void *));
	for (size_t run = 0; run < run_count(diff); run++)
		TRY(pair_run(diff, &first, run, partners + run * first.count, notices));
	for (size_t i = 0; i < first.count; i++) {
		const struct slice **slices = ARENA_NEW(&diff->labels, const struct slice *, run_count(diff));
		bool is_in_all = true;
		for (size_t run = 0; run < run_count(diff); run++) {
			slices[run] = partners[run * first.count + i];
			is_in_all &= slices[run] != NULL;
		}
		if (is_in_all)
			VEC_PUSH(&diff->events, diff_event(diff, slices));
		else
			mention_event(diff, 0, first.items[i], notices);
	}
	if (!diff->events.count)
		return error_cure(
			error_new("no event has samples in every run of %s and %s", diff->old.path, diff->new.path),
			"record all with the same -e");
	check_recording_counts(diff, diff->events.items, notices);
	return NULL;
}

void diff_free(struct diff *diff)
{
	VEC_EACH (event, &diff->events)
		VEC_FREE(&event->rows);
	VEC_FREE(&diff->events);
	arena_free(&diff->labels);
}
