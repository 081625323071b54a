#include "query/histogram.h"

enum { NO_CELL = UINT32_MAX };

/* The index of the first tally of this event or a later one. */
static size_t first_tally_from(const struct profile *profile, uint32_t event)
{
	size_t low = 0, high = profile->tallies.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (profile->tallies.items[middle].event < event)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct tally_range event_tallies(const struct profile *profile, uint32_t event)
{
	size_t first = first_tally_from(profile, event), count = first_tally_from(profile, event + 1) - first;
	return (struct tally_range){count ? &profile->tallies.items[first] : NULL, count};
}

static uint32_t cell_of(struct histogram *histogram, size_t column, const struct place *place)
{
	enum sort_key key = histogram->options.keys.items[column];
	struct sort_identity identity = sort_key_identity(key, histogram->profile, place);
	bool added;
	struct histogram_cell *cell = table_add(&histogram->cells[column], &identity, &added);
	if (added) {
		cell->label = sort_key_label(key, histogram->profile, place, &histogram->labels);
		cell->place = *place;
	}
	return (uint32_t)table_index(&histogram->cells[column], cell);
}

static uint32_t row_of_cells(struct histogram *histogram, const uint32_t *cells, uint32_t depth)
{
	uint32_t key[SORT_KEY_COUNT];
	for (uint32_t column = 0; column < SORT_KEY_COUNT; column++)
		key[column] = column < depth ? cells[column] : NO_CELL;
	bool added;
	uint32_t row = (uint32_t)table_index(&histogram->rows, table_add(&histogram->rows, key, &added));
	if (added) {
		bool has_parent = histogram->options.hierarchy && depth > 1;
		uint32_t parent = has_parent ? row_of_cells(histogram, cells, depth - 1) : NO_ROW;
		histogram_row(histogram, row)->parent = parent;
		histogram_row(histogram, row)->depth = depth;
	}
	return row;
}

/* `cells` holds those of an earlier place. Where that was at the same site, the cells that the site decides stay. */
static uint32_t row_of_place(struct histogram *histogram, const struct place *place, uint32_t *cells, bool same_site)
{
	const struct sort_keys *keys = &histogram->options.keys;
	for (size_t column = 0; column < keys->count; column++)
		if (!same_site || !(sort_key_is_code(keys->items[column]) || sort_key_is_type(keys->items[column])))
			cells[column] = cell_of(histogram, column, place);
	return row_of_cells(histogram, cells, (uint32_t)keys->count);
}

static void add_tallies(struct histogram *histogram)
{
	uint32_t cells[SORT_KEY_COUNT] = {0}, last_site = NO_SITE;
	for (size_t i = 0; i < histogram->tallies.count; i++) {
		const struct tally *tally = &histogram->tallies.items[i];
		struct place place = place_of_tally(histogram->profile, tally);
		uint32_t row = NO_ROW;
		if (place_passes(histogram->profile, &histogram->options.filter, &place)) {
			row = row_of_place(histogram, &place, cells, tally->site == last_site);
			last_site = tally->site;
		}
		histogram->row_of_tally[i] = row;
		if (row != NO_ROW || !histogram->options.relative)
			counts_add(&histogram->total, tally->counts);
		for (; row != NO_ROW; row = histogram_row(histogram, row)->parent)
			counts_add(&histogram_row(histogram, row)->self, tally->counts);
	}
}

struct histogram histogram_build(const struct profile *profile, uint32_t event, const struct histogram_options *options)
{
	struct histogram histogram = {profile, *options, event, .tallies = event_tallies(profile, event)};
	histogram.row_of_tally = memory_zeroed(histogram.tallies.count, sizeof(*histogram.row_of_tally));
	histogram.rows = TABLE_OF(struct histogram_row, cells);
	for (size_t column = 0; column < SORT_KEY_COUNT; column++)
		histogram.cells[column] = TABLE_OF(struct histogram_cell, identity);
	add_tallies(&histogram);
	return histogram;
}

void histogram_free(struct histogram *histogram)
{
	free(histogram->row_of_tally);
	VEC_FREE(&histogram->shown);
	table_free(&histogram->rows);
	for (size_t column = 0; column < SORT_KEY_COUNT; column++)
		table_free(&histogram->cells[column]);
	arena_free(&histogram->labels);
}

uint32_t histogram_caller_row(struct histogram *histogram, const struct tally *tally, const struct stack_frame *frame)
{
	struct place place = place_of_frame(histogram->profile, tally, frame);
	uint32_t cells[SORT_KEY_COUNT] = {0};
	if (!place_passes(histogram->profile, &histogram->options.filter, &place))
		return NO_ROW;
	return row_of_place(histogram, &place, cells, false);
}

static int compare_siblings(const struct histogram *histogram, const struct histogram_row *a,
                            const struct histogram_row *b)
{
	int order = histogram->ordered_by_children ? counts_compare_falling(a->children, b->children) : 0;
	/* Of rows with equal children, perf shows the caller first. */
	order = order ? order : COMPARE(b->height, a->height);
	if (!order)
		order = counts_compare_falling(a->self, b->self) * (histogram->ordered_by_children ? -1 : 1);
	for (size_t column = 0; !order && column < a->depth; column++)
		if (a->cells[column] != b->cells[column])
			order = strcmp(histogram_cell(histogram, a, column)->label,
			               histogram_cell(histogram, b, column)->label);
	return order ? order : COMPARE(a, b);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct histogram *histogram = context;
	const struct histogram_row *a = histogram_row(histogram, *(const uint32_t *)left);
	const struct histogram_row *b = histogram_row(histogram, *(const uint32_t *)right);
	int by_depth = COMPARE(a->depth, b->depth);
	while (a->parent != b->parent) {
		if (a->depth > b->depth)
			a = histogram_row(histogram, a->parent);
		else
			b = histogram_row(histogram, b->parent);
	}
	return a == b ? by_depth : compare_siblings(histogram, a, b);
}

void histogram_order(struct histogram *histogram, bool by_children, double percent_limit)
{
	histogram->ordered_by_children = by_children;
	histogram->shown.count = 0;
	for (uint32_t i = 0; i < histogram->rows.count; i++) {
		const struct histogram_row *row = histogram_row(histogram, i);
		struct sample_counts counts = by_children ? row->children : row->self;
		if (counts.samples && counts_percent(counts, histogram->total) >= percent_limit)
			VEC_PUSH(&histogram->shown, i);
	}
	if (histogram->shown.count)
		qsort_r(histogram->shown.items, histogram->shown.count, sizeof(uint32_t), compare_rows, histogram);
}
