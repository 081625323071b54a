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
	                sqrt(variance_of(change->old, event->old->total) + variance_of(change->new, event->new->total));
}

static int compare_labels(const void *left, const void *right)
{
	const struct cost_label *a = left, *b = right;
	return strcmp(a->name, b->name) ?: strcmp(a->field ?: "", b->field ?: "");
}

static int compare_largest_first(const void *left, const void *right)
{
	const struct cost_change *a = left, *b = right;
	return COMPARE(fabs(b->delta), fabs(a->delta)) ?: COMPARE(b->old.period, a->old.period) ?: compare_labels(a, b);
}

static struct event_diff diff_event(const struct cost_event *old, const struct cost_event *new)
{
	struct event_diff event = {old, new, {.old = old->total, .new = new->total}};
	AUTO_VEC VEC(struct cost_change) halves = {0};
	for (size_t i = 0; i < old->rows.count; i++) {
		const struct cost_row *row = table_at(&old->rows, i);
		VEC_PUSH(&halves, (struct cost_change){row->label, .old = row->counts});
	}
	for (size_t i = 0; i < new->rows.count; i++) {
		const struct cost_row *row = table_at(&new->rows, i);
		VEC_PUSH(&halves, (struct cost_change){row->label, .new = row->counts});
	}
	VEC_SORT(&halves, compare_labels);
	VEC_EACH (half, &halves) {
		if (half == halves.items || compare_labels(half, half - 1) != 0)
			VEC_PUSH(&event.rows, (struct cost_change){half->label});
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

static bool have_same_name(const struct cost_event *a, const struct cost_event *b)
{
	return a->is_nanoseconds == b->is_nanoseconds && strcmp(a->name, b->name) == 0;
}

static bool count_the_same(const struct cost_event *a, const struct cost_event *b)
{
	size_t length = length_without_modifiers(a->name);
	if (a->is_nanoseconds || b->is_nanoseconds)
		return a->is_nanoseconds == b->is_nanoseconds;
	return length == length_without_modifiers(b->name) && strncmp(a->name, b->name, length) == 0;
}

static void pair_events(const struct diff *diff, const struct cost_event **partners, bool *is_taken,
                        bool (*match)(const struct cost_event *, const struct cost_event *))
{
	for (size_t old = 0; old < diff->old->events.count; old++) {
		for (size_t new = 0; new < diff->new->events.count && !partners[old]; new ++) {
			if (is_taken[new] || !match(&diff->old->events.items[old], &diff->new->events.items[new]))
				continue;
			partners[old] = &diff->new->events.items[new];
			is_taken[new] = true;
		}
	}
}

static struct error *check_size(const struct cost_sheet *sheet)
{
	enum { EVENT_LIMIT = 4096 };
	if (sheet->events.count > EVENT_LIMIT)
		return error_new("%s: has more than the limit of %d events with samples", sheet->path, EVENT_LIMIT);
	return sheet->events.count ? NULL
	                           : error_cure(error_new("%s: has no samples", sheet->path), "record a longer run");
}

struct error *diff_sheets(const struct cost_sheet *old, const struct cost_sheet *new, struct notices *notices,
                          struct diff *diff)
{
	*diff = (struct diff){old, new};
	TRY(check_size(old));
	TRY(check_size(new));
	AUTO_FREE const struct cost_event **partners = memory_zeroed(old->events.count, sizeof(void *));
	AUTO_FREE bool *is_taken = memory_zeroed(new->events.count, sizeof(bool));
	pair_events(diff, partners, is_taken, have_same_name);
	pair_events(diff, partners, is_taken, count_the_same);
	for (size_t i = 0; i < old->events.count; i++)
		if (partners[i])
			VEC_PUSH(&diff->events, diff_event(&old->events.items[i], partners[i]));
	if (!diff->events.count)
		return error_cure(error_new("%s has the event %s and %s has %s, which cannot be compared", old->path,
		                            old->events.items->name, new->path, new->events.items->name),
		                  "record both with the same -e");
	for (size_t i = 0; i < old->events.count; i++)
		if (!partners[i])
			notices_add(notices, NOTICE_NOTE, "only %s has the event %s", old->path,
			            old->events.items[i].name);
	for (size_t i = 0; i < new->events.count; i++)
		if (!is_taken[i])
			notices_add(notices, NOTICE_NOTE, "only %s has the event %s", new->path,
			            new->events.items[i].name);
	return NULL;
}

void diff_free(struct diff *diff)
{
	VEC_EACH (event, &diff->events)
		VEC_FREE(&event->rows);
	VEC_FREE(&diff->events);
}
