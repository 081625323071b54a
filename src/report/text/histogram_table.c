#include "report/text/histogram_table.h"

#include "report/text.h"

#include <inttypes.h>
#include <sys/param.h>

/* A longer name pushes the rest of its own row aside, so that one template does not widen every row. */
enum { NATURAL_WIDTH_LIMIT = 80, COUNT_WIDTH = 12, PERCENT_WIDTH = 8, LEVEL_INDENT = 3 };

struct column {
	enum { COLUMN_CHILDREN, COLUMN_SELF, COLUMN_SAMPLES, COLUMN_PERIOD, COLUMN_KEY } kind;
	const char *title;
	size_t width;
	size_t key_index;
	bool width_was_given;
};

struct layout {
	FILE *out;
	const struct histogram *histogram;
	const struct table_style *style;
	const char *gap;
	struct column items[DIMENSION_LIMIT + COLUMN_KEY];
	size_t count, number_count;
};

static const char *only_value(const struct selection *selection, const struct dimension *key)
{
	struct name_list names = selection_filter(selection, key);
	/* A type's name may match several types, and those that lie around it. */
	return names.count == 1 && key->basis != BASIS_SITE ? names.items[0] : NULL;
}

/* The value of a column that is left out, or NULL. One column always stays. */
static const char *fixed_value(const struct histogram_options *options, const struct selection *selection,
                               const struct dimension *key)
{
	bool another_stays = false;
	for (size_t i = 0; i < options->keys.count; i++)
		another_stays |= !only_value(selection, options->keys.items[i]);
	return another_stays && !options->hierarchy ? only_value(selection, key) : NULL;
}

void table_write_fixed_columns(FILE *out, const struct histogram_options *options, const struct selection *selection)
{
	for (size_t i = 0; i < options->keys.count; i++) {
		const struct dimension *key = options->keys.items[i];
		if (fixed_value(options, selection, key))
			text_line(out, "# %s: %s", key->alias ? key->alias : key->name,
			          fixed_value(options, selection, key));
	}
}

static size_t natural_width(const struct histogram *histogram, size_t key_index)
{
	size_t width = strlen(histogram->options.keys.items[key_index]->title);
	VEC_EACH (index, &histogram->shown) {
		const struct histogram_row *row = histogram_row(histogram, *index);
		size_t needed =
			key_index < row->depth ? text_width(histogram_cell(histogram, row, key_index)->label) : 0;
		width = MAX(width, MIN(needed, NATURAL_WIDTH_LIMIT));
	}
	return width;
}

static void add_column(struct layout *layout, struct column column)
{
	const struct table_style *style = layout->style;
	column.width_was_given = layout->count < style->widths.count && style->widths.items[layout->count];
	if (column.width_was_given)
		column.width = style->widths.items[layout->count];
	layout->items[layout->count++] = column;
}

static void choose_columns(struct layout *layout)
{
	const struct histogram *histogram = layout->histogram;
	if (histogram->ordered_by_children)
		add_column(layout, (struct column){COLUMN_CHILDREN, "Children", PERCENT_WIDTH});
	add_column(layout,
	           (struct column){COLUMN_SELF, histogram->ordered_by_children ? "Self" : "Overhead", PERCENT_WIDTH});
	if (layout->style->show_samples)
		add_column(layout, (struct column){COLUMN_SAMPLES, "Samples", COUNT_WIDTH});
	if (layout->style->show_period)
		add_column(layout, (struct column){COLUMN_PERIOD, "Period", COUNT_WIDTH});
	layout->number_count = layout->count;
	for (size_t i = 0; i < histogram->options.keys.count; i++) {
		const struct dimension *key = histogram->options.keys.items[i];
		if (!fixed_value(&histogram->options, &histogram->slice->selected->selection, key))
			add_column(layout, (struct column){COLUMN_KEY, key->title, natural_width(histogram, i), i});
	}
}

static bool pads(const struct layout *layout, const struct column *column)
{
	bool is_last = column == VEC_LAST(layout) || layout->histogram->options.hierarchy;
	return !is_last && (!layout->style->separator || column->width_was_given);
}

static void write_titles(const struct layout *layout)
{
	FILE *out = layout->out;
	bool hierarchy = layout->histogram->options.hierarchy;
	size_t levels_indent = hierarchy ? LEVEL_INDENT * (layout->histogram->options.keys.count - 1) : 0;
	size_t used = levels_indent;
	fprintf(out, "# %*s", (int)levels_indent, "");
	for (size_t i = 0; i < layout->count; i++) {
		const struct column *column = &layout->items[i];
		const char *gap = hierarchy && i > layout->number_count ? " / " : layout->gap;
		int width =
			column->kind == COLUMN_KEY ? -(int)column->width * pads(layout, column) : (int)column->width;
		used += (size_t)fprintf(out, "%s%*s", i ? gap : "", width, column->title);
	}
	fputc('\n', out);
	if (layout->style->separator)
		return;
	fputs("# ", out);
	text_repeat(out, '.', hierarchy ? used : 0);
	for (size_t i = 0; i < layout->count && !hierarchy; i++) {
		fputs(i ? layout->gap : "", out);
		text_repeat(out, '.', layout->items[i].width);
	}
	fputs("\n#\n", out);
}

static void write_number(const struct layout *layout, const struct column *column, const struct histogram_row *row)
{
	char text[32];
	double percent =
		counts_percent(column->kind == COLUMN_CHILDREN ? row->children : row->self, layout->histogram->total);
	bool coloured = layout->style->colour && column->kind <= COLUMN_SELF;
	if (column->kind <= COLUMN_SELF)
		snprintf(text, sizeof(text), "%.2f%%", percent);
	else
		snprintf(text, sizeof(text), "%" PRIu64,
		         column->kind == COLUMN_SAMPLES ? row->self.samples : row->self.period);
	text_colour(layout->out, coloured, colour_of_percent(percent));
	if (layout->style->separator)
		fprintf(layout->out, " %-*s", (int)column->width - 1, text);
	else
		fprintf(layout->out, "%*s", (int)column->width, text);
	text_colour(layout->out, coloured, COLOUR_PLAIN);
}

static void write_label(const struct layout *layout, const struct column *column, const struct histogram_row *row)
{
	const char *separator = layout->style->separator;
	AUTO_FREE char *label = string_copy(histogram_cell(layout->histogram, row, column->key_index)->label);
	/* As in perf, a name never holds the separator. */
	for (char *at = label; separator && (at = strstr(at, separator)); at += strlen(separator))
		memset(at, '.', strlen(separator));
	/* As in perf, -w never cuts a type. */
	bool clips = column->width_was_given && !layout->histogram->options.keys.items[column->key_index]->is_never_cut;
	size_t used = text_clipped(layout->out, label, clips ? column->width : SIZE_MAX);
	if (pads(layout, column) && used < column->width)
		text_repeat(layout->out, ' ', column->width - used);
}

static void write_row(const struct layout *layout, const struct histogram_row *row)
{
	const struct histogram_options *options = &layout->histogram->options;
	FILE *out = layout->out;
	text_repeat(out, ' ',
	            (layout->style->separator ? 0 : 2) + (options->hierarchy ? LEVEL_INDENT * (row->depth - 1) : 0));
	for (size_t i = 0; i < layout->number_count; i++) {
		fputs(i ? layout->gap : "", out);
		write_number(layout, &layout->items[i], row);
	}
	if (options->hierarchy && !layout->style->separator)
		text_repeat(out, ' ', LEVEL_INDENT * (options->keys.count - 1));
	for (size_t i = layout->number_count; i < layout->count; i++) {
		if (options->hierarchy && layout->items[i].key_index != row->depth - 1)
			continue;
		fputs(layout->gap, out);
		write_label(layout, &layout->items[i], row);
	}
	fputc('\n', out);
}

void table_write(FILE *out, const struct histogram *histogram, const struct table_style *style)
{
	struct layout layout = {out, histogram, style, style->separator ? style->separator : "  "};
	choose_columns(&layout);
	if (!style->quiet)
		write_titles(&layout);
	VEC_EACH (index, &histogram->shown) {
		const struct histogram_row *row = histogram_row(histogram, *index);
		write_row(&layout, row);
		if (style->after_row && row->depth == histogram->options.keys.count)
			style->after_row(style->context, out, *index);
		if (ferror(out))
			return;
	}
}
