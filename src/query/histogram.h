/* One event's samples, grouped into rows by sort keys. The cost follows the profile's tallies, not its samples.
 *
 * Build it, then add the callers' rows and fill in `children` if those are wanted, then order it. */
#pragma once
#include "base/table.h"
#include "query/selection.h"
#include "query/sort_keys.h"

enum { NO_ROW = UINT32_MAX };

/* One value of one key. */
struct histogram_cell {
	struct dimension_value value;
	const char *label;  /* Untrusted text. */
	struct place place; /* The first that had this value. */
};

struct histogram_row {
	uint32_t cells[DIMENSION_LIMIT]; /* For each key in turn; see histogram_cell(). Only so many are its key. */
	uint32_t depth;                  /* How many keys it has a cell for: all, but for a hierarchy's upper rows. */
	uint32_t parent;                 /* In a hierarchy; or NO_ROW. */
	uint32_t height;                 /* With children: the most frames that it has below it in any stack. */
	struct sample_counts self, children;
};

struct histogram_options {
	struct sort_keys keys;
	bool hierarchy; /* A row for each prefix of the keys too. */
	bool relative;  /* Shares are of what passed the filter, not of the whole event. */
};

struct histogram {
	const struct slice *slice;
	struct histogram_options options;
	struct sample_counts total; /* What shares are of. */
	uint32_t *row_of_tally;     /* For each of the slice's that passed. */
	VEC(uint32_t) shown;        /* Rows, as histogram_order() left them. */
	bool ordered_by_children;
	struct table rows, cells[DIMENSION_LIMIT];
	struct arena labels;
};

#define AUTO_HISTOGRAM CLEANUP(histogram_free)

struct histogram histogram_build(const struct slice *slice, const struct histogram_options *options);
void histogram_free(struct histogram *histogram);

/* The row of the tally with its code replaced by the frame's; a new one has no samples of its own. NO_ROW where the
 * filter drops it. Adding moves the rows. */
uint32_t histogram_caller_row(struct histogram *histogram, const struct tally *tally, uint32_t frame);

/* Shows the rows that reach `percent_limit`, the largest first unless the first key is a sequence;
 * in a hierarchy, each before those below it. */
void histogram_order(struct histogram *histogram, bool by_children, double percent_limit);

static inline struct histogram_row *histogram_row(const struct histogram *histogram, uint32_t row)
{
	return table_at(&histogram->rows, row);
}

/* `column` counts the keys in the order given, and is below the row's depth. */
static inline const struct histogram_cell *histogram_cell(const struct histogram *histogram,
                                                          const struct histogram_row *row, size_t column)
{
	return table_at(&histogram->cells[column], row->cells[column]);
}

/* By period; by samples for an event whose periods are all zero. */
static inline double counts_percent(struct sample_counts part, struct sample_counts whole)
{
	if (whole.period)
		return 100 * (double)part.period / (double)whole.period;
	return whole.samples ? 100 * (double)part.samples / (double)whole.samples : 0;
}

/* For sorting the largest first. */
static inline int counts_compare_falling(struct sample_counts a, struct sample_counts b)
{
	return a.period != b.period ? COMPARE(b.period, a.period) : COMPARE(b.samples, a.samples);
}
