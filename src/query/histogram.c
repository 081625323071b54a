#include "query/histogram.h"

enum { NO_CELL = UINT32_MAX };

static uint32_t cell_of(struct histogram *histogram, size_t column, const struct place *place)
{
	const struct dimension *key = histogram->options.keys.items[column];
	struct dimension_value value = dimension_value_at(key, place);
	bool added;
	struct histogram_cell *cell = table_add(&histogram->cells[column], &value, &added);
	if (added) {
		cell->label = dimension_text_at(key, place, &histogram->labels);
		cell->place = *place;
	}
	return (uint32_t)table_index(&histogram->cells[column], cell);
}

static uint32_t row_of_cells(struct histogram *histogram, const uint32_t *cells, uint32_t depth)
{
	uint32_t key[DIMENSION_LIMIT];
	for (uint32_t column = 0; column < histogram->options.keys.count; column++)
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

/* Neighbouring tallies mostly share their site, and often more, so `cells` holds those of the one before. */
static bool keeps_cell(enum dimension_basis basis, const struct tally *before, const struct tally *tally)
{
	if (basis == BASIS_TALLY)
		return before->cpu == tally->cpu && before->time == tally->time &&
		       before->data_source == tally->data_source && before->allocation == tally->allocation;
	return basis == BASIS_THREAD ? before->thread == tally->thread : before->site == tally->site;
}

static void add_tallies(struct histogram *histogram)
{
	const struct slice *slice = histogram->slice;
	const struct sort_keys *keys = &histogram->options.keys;
	uint32_t cells[DIMENSION_LIMIT] = {0}, own_row = NO_ROW;
	VEC_EACH (tally, &slice->tallies) {
		bool has_changed = own_row == NO_ROW;
		for (size_t column = 0; column < keys->count; column++) {
			if (own_row != NO_ROW && keeps_cell(keys->items[column]->basis, tally - 1, tally))
				continue;
			struct place place = place_of_tally(slice->selected, tally);
			uint32_t cell = cell_of(histogram, column, &place);
			has_changed |= cell != cells[column];
			cells[column] = cell;
		}
		own_row = has_changed ? row_of_cells(histogram, cells, (uint32_t)keys->count) : own_row;
		histogram->row_of_tally[tally - slice->tallies.items] = own_row;
		counts_add(&histogram->total, tally->counts);
		for (uint32_t row = own_row; row != NO_ROW; row = histogram_row(histogram, row)->parent)
			counts_add(&histogram_row(histogram, row)->self, tally->counts);
	}
}

struct histogram histogram_build(const struct slice *slice, const struct histogram_options *options)
{
	struct histogram histogram = {slice, *options};
	histogram.row_of_tally = memory_resize(NULL, slice->tallies.count, sizeof(*histogram.row_of_tally));
	histogram.rows = (struct table){options->keys.count * sizeof(uint32_t), sizeof(struct histogram_row)};
	for (size_t column = 0; column < DIMENSION_LIMIT; column++)
		histogram.cells[column] = TABLE_OF(struct histogram_cell, value);
	add_tallies(&histogram);
	histogram.total = options->relative ? histogram.total : slice->total;
	return histogram;
}

void histogram_free(struct histogram *histogram)
{
	free(histogram->row_of_tally);
	VEC_FREE(&histogram->shown);
	table_free(&histogram->rows);
	for (size_t column = 0; column < DIMENSION_LIMIT; column++)
		table_free(&histogram->cells[column]);
	arena_free(&histogram->labels);
}

uint32_t histogram_caller_row(struct histogram *histogram, const struct tally *tally, uint32_t frame)
{
	struct place place = place_of_frame(histogram->slice->selected, tally, frame);
	uint32_t cells[DIMENSION_LIMIT], count = (uint32_t)histogram->options.keys.count;
	if (!place_passes(histogram->slice->selected, &place))
		return NO_ROW;
	for (size_t column = 0; column < count; column++)
		cells[column] = cell_of(histogram, column, &place);
	return row_of_cells(histogram, cells, count);
}

static int compare_siblings(const struct histogram *histogram, const struct histogram_row *a,
                            const struct histogram_row *b)
{
	if (histogram->options.keys.items[0]->is_sequence && a->cells[0] != b->cells[0])
		return COMPARE(histogram_cell(histogram, a, 0)->value.words[0],
		               histogram_cell(histogram, b, 0)->value.words[0]);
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
