#include "query/diff.h"

#include <math.h>

/* In standard deviations. Among many rows some always stray by two. */
enum { TOTAL_NOISE_DEVIATIONS = 2, ROW_NOISE_DEVIATIONS = 3 };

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

static void measure(struct cost_change *change, const struct event_diff *event, double deviations)
{
	change->delta = (double)change->new.period - (double)change->old.period;
	change->noise = deviations *
	                sqrt(variance_of(change->old, event->total.old) + variance_of(change->new, event->total.new));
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

typedef VEC(struct cost_change) change_list;
typedef VEC(const struct slice *) slice_list;

/* Returns the total: of what was chosen, where there are filters. */
static struct sample_counts add_halves(struct diff *diff, const struct slice *slice, bool is_new, change_list *halves)
{
	struct histogram_options options = {{{diff->key}, 1},
	                                    .relative = selection_is_filtered(&slice->selected->selection)};
	AUTO_HISTOGRAM struct histogram histogram = histogram_build(slice, &options);
	for (uint32_t i = 0; i < histogram.rows.count; i++) {
		const struct histogram_row *row = histogram_row(&histogram, i);
		const struct histogram_cell *cell = histogram_cell(&histogram, row, 0);
		struct cost_change half = {arena_string(&diff->labels, cell->label), cell->place};
		*(is_new ? &half.new : &half.old) = row->self;
		VEC_PUSH(halves, half);
	}
	return histogram.total;
}

static struct event_diff diff_event(struct diff *diff, const struct slice *old, const struct slice *new)
{
	struct event_diff event = {old->event, new->event};
	AUTO_VEC change_list halves = {0};
	event.total.old = add_halves(diff, old, false, &halves);
	event.total.new = add_halves(diff, new, true, &halves);
	VEC_SORT(&halves, compare_labels);
	VEC_EACH (half, &halves) {
		if (half == halves.items || compare_labels(half, half - 1) != 0)
			VEC_PUSH(&event.rows, (struct cost_change){half->label, half->place});
		counts_add(&VEC_LAST(&event.rows)->old, half->old);
		counts_add(&VEC_LAST(&event.rows)->new, half->new);
	}
	measure(&event.total, &event, TOTAL_NOISE_DEVIATIONS);
	VEC_EACH (row, &event.rows)
		measure(row, &event, ROW_NOISE_DEVIATIONS);
	VEC_SORT(&event.rows, compare_largest_first);
	return event;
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

static struct error *find_sampled_events(const struct diff_side *side, slice_list *list)
{
	/* Pairing them is quadratic. */
	enum { EVENT_LIMIT = 4096 };
	bool is_filtered = selection_is_filtered(&side->selected->selection);
	VEC_EACH (slice, &side->selected->events)
		if (is_filtered ? slice->tallies.count : slice->total.samples)
			VEC_PUSH(list, slice);
	if (list->count > EVENT_LIMIT)
		return error_new("%s: has more than the limit of %d events with samples", side->path, EVENT_LIMIT);
	if (!list->count && is_filtered)
		return error_cure(error_new("%s: has no samples that the filters pass", side->path), "widen them");
	return list->count ? NULL : error_cure(error_new("%s: has no samples", side->path), "record a longer run");
}

struct error *diff_compare(struct diff *diff, struct notices *notices)
{
	AUTO_VEC slice_list old = {0}, new = {0};
	TRY(find_sampled_events(&diff->old, &old));
	TRY(find_sampled_events(&diff->new, &new));
	AUTO_FREE const struct slice **partners = memory_zeroed(old.count, sizeof(void *));
	pair_events(&old, &new, partners, have_same_name);
	pair_events(&old, &new, partners, count_the_same);
	for (size_t i = 0; i < old.count; i++)
		if (partners[i])
			VEC_PUSH(&diff->events, diff_event(diff, old.items[i], partners[i]));
	if (!diff->events.count)
		return error_cure(error_new("%s has the event %s and %s has %s, which cannot be compared",
		                            diff->old.path, old.items[0]->event->name, diff->new.path,
		                            new.items[0]->event->name),
		                  "record both with the same -e");
	for (size_t i = 0; i < old.count; i++)
		if (!partners[i])
			notices_add(notices, NOTICE_NOTE, "only %s has the event %s", diff->old.path,
			            old.items[i]->event->name);
	VEC_EACH (slice, &new)
		if (*slice)
			notices_add(notices, NOTICE_NOTE, "only %s has the event %s", diff->new.path,
			            (*slice)->event->name);
	return NULL;
}

void diff_free(struct diff *diff)
{
	VEC_EACH (event, &diff->events)
		VEC_FREE(&event->rows);
	VEC_FREE(&diff->events);
	arena_free(&diff->labels);
}
