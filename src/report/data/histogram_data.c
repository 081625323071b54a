#include "report/data/histogram_data.h"

#include "report/data/csv.h"
#include "report/event_summary.h"

/* A row of nulls, which fixes the order of its members. */
static struct json_object *blank_row(struct json_object *row, const struct sort_keys *keys, bool with_children)
{
	counts_add_json(row, (struct sample_counts){0}, (struct sample_counts){0});
	json_add_text(row, "weight", NULL);
	if (with_children) {
		json_add_text(row, "children_percent", NULL);
		json_add_text(row, "children_period", NULL);
	}
	for (size_t i = 0; i < keys->count; i++)
		for (const char *const *member = keys->items[i]->members; *member; member++)
			json_add_text(row, *member, NULL);
	return row;
}

void dimension_add_json(struct json_object *row, const struct dimension *key, const struct place *place)
{
	AUTO_ARENA struct arena arena = {0};
	struct fact facts[FACT_LIMIT] = {0};
	dimension_describe(key, place, &arena, facts);
	for (size_t i = 0; key->members[i]; i++) {
		if (facts[i].kind == FACT_NUMBER)
			json_add_unsigned(row, key->members[i], facts[i].number);
		else if (facts[i].kind == FACT_ADDRESS)
			json_add_address(row, key->members[i], facts[i].number);
		else if (facts[i].kind == FACT_FLAG)
			json_add_bool(row, key->members[i], facts[i].number);
		else
			json_add_text(row, key->members[i], facts[i].text);
	}
}

static void fill_row(struct json_object *object, const struct histogram *histogram, const struct histogram_row *row)
{
	const struct sort_keys *keys = &histogram->options.keys;
	blank_row(object, keys, histogram->ordered_by_children);
	counts_add_json(object, row->self, histogram->total);
	json_add_unsigned(object, "weight", row->self.weight);
	if (histogram->ordered_by_children) {
		json_add_number(object, "children_percent", counts_percent(row->children, histogram->total));
		json_add_unsigned(object, "children_period", row->children.period);
	}
	for (size_t column = 0; column < keys->count; column++)
		dimension_add_json(object, keys->items[column], &histogram_cell(histogram, row, column)->place);
}

void histogram_options_add_json(struct json_object *document, const struct histogram_options *options,
                                const struct selection *selection)
{
	struct json_object *sort = json_add_array(document, "sort");
	for (size_t i = 0; i < options->keys.count; i++)
		json_add_text(sort, NULL, options->keys.items[i]->name);
	json_add_bool(document, "filtered", selection_is_filtered(selection));
}

void histogram_add_json(struct json_object *event, const struct histogram *histogram)
{
	struct json_object *rows = json_add_array(event, "rows");
	VEC_EACH (index, &histogram->shown)
		if (histogram_row(histogram, *index)->depth == histogram->options.keys.count)
			fill_row(json_add_object(rows, NULL), histogram, histogram_row(histogram, *index));
}

void histogram_write_csv_header(FILE *out, const struct histogram_options *options, bool with_children)
{
	struct csv csv = {out};
	AUTO_JSON struct json_object *row = blank_row(json_record(), &options->keys, with_children);
	csv_text(&csv, "event");
	csv_keys_of(&csv, row);
	csv_end_row(&csv);
}

void histogram_write_csv(FILE *out, const struct histogram *histogram)
{
	struct csv csv = {out};
	VEC_EACH (index, &histogram->shown) {
		if (histogram_row(histogram, *index)->depth < histogram->options.keys.count)
			continue;
		AUTO_JSON struct json_object *row = json_record();
		fill_row(row, histogram, histogram_row(histogram, *index));
		csv_text(&csv, histogram->slice->event->name);
		csv_values_of(&csv, row);
		csv_end_row(&csv);
	}
}
