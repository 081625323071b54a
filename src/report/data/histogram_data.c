#include "report/data/histogram_data.h"

#include "perfdata/data_source.h"
#include "report/data/csv.h"
#include "report/event_summary.h"

/* The members of a row for each key. Where keys share a member, it stands at its first place. */
static const char *const members[SORT_KEY_COUNT][6] = {
	[SORT_COMM] = {"comm"},
	[SORT_PID] = {"pid", "tid", "comm"},
	[SORT_CPU] = {"cpu"},
	[SORT_DSO] = {"dso"},
	[SORT_SYMBOL] = {"symbol", "dso", "inlined"},
	[SORT_SYMBOL_OFFSET] = {"symbol", "dso", "inlined", "symbol_offset", "address"},
	[SORT_SOURCE_LINE] = {"file", "line"},
	[SORT_SOURCE_FILE] = {"file"},
	[SORT_TYPE] = {"type", "type_id", "kind"},
	[SORT_TYPE_OFFSET] = {"type", "type_id", "kind", "offset", "field"},
	[SORT_TYPE_CACHE_LINE] = {"type", "type_id", "kind", "cache_line"},
	[SORT_MEMORY] = {"mem"},
};

/* A row of nulls, which fixes the order of its members. */
static struct json_object *blank_row(struct json_object *row, const struct sort_keys *keys, bool with_children)
{
	counts_add_json(row, (struct sample_counts){0}, (struct sample_counts){0});
	json_add_text(row, "weight", NULL);
	if (with_children) {
		json_add_text(row, "children_percent", NULL);
		json_add_text(row, "children_period", NULL);
	}
	VEC_EACH (key, keys)
		for (const char *const *member = members[*key]; *member; member++)
			json_add_text(row, *member, NULL);
	return row;
}

static void set_code(struct json_object *row, enum sort_key key, const struct place *place)
{
	if (key == SORT_SOURCE_LINE || key == SORT_SOURCE_FILE) {
		struct source_line line = place_source_line(place);
		json_add_text(row, "file", line.file);
		if (key == SORT_SOURCE_LINE)
			json_add_if_known(row, "line", line.file, line.line);
		return;
	}
	json_add_text(row, "dso", place_image_name(place));
	if (key == SORT_DSO)
		return;
	json_add_text(row, "symbol", place_function_name(place));
	json_add_bool(row, "inlined", place->inlined_name);
	if (key != SORT_SYMBOL_OFFSET)
		return;
	json_add_address(row, "address", place->address.value);
	if (place->symbol)
		json_add_unsigned(row, "symbol_offset", place->address.value - place->symbol->range.start.value);
}

static void set_type(struct json_object *row, enum sort_key key, const struct profile *profile,
                     const struct attribution *attribution)
{
	bool is_record = attribution->kind == ATTRIBUTION_FIELD || attribution->kind == ATTRIBUTION_NO_FIELD;
	bool has_offset = attribution->kind == ATTRIBUTION_FIELD || attribution->kind == ATTRIBUTION_SCALAR;
	json_add_text(row, "type", attribution->name);
	json_add_text(row, "kind", is_record ? "record" : attribution_kind_key(attribution->kind));
	if (is_record)
		json_add_address(row, "type_id", type_identity(attribution->type));
	if (key == SORT_TYPE_CACHE_LINE)
		json_add_if_known(row, "cache_line", has_offset, attribution->offset / profile->cache_line_size);
	if (key == SORT_TYPE_OFFSET) {
		json_add_if_known(row, "offset", has_offset, attribution->offset);
		json_add_text(row, "field", attribution->field);
	}
}

static void set_key(struct json_object *row, enum sort_key key, const struct profile *profile,
                    const struct place *place)
{
	const struct tally *tally = place->tally;
	if (sort_key_is_code(key)) {
		set_code(row, key, place);
	} else if (sort_key_is_type(key)) {
		set_type(row, key, profile, tally_attribution(profile, tally));
	} else if (key == SORT_CPU) {
		json_add_if_known(row, "cpu", tally->cpu != NO_CPU, tally->cpu);
	} else if (key == SORT_MEMORY) {
		json_add_text(row, "mem", data_source_level(tally->data_source).text);
	} else {
		const struct profile_thread *thread = &profile->threads.items[tally->thread];
		json_add_text(row, "comm", thread->comm);
		if (key == SORT_PID) {
			json_add_if_known(row, "pid", thread->pid != NO_TASK, thread->pid);
			json_add_if_known(row, "tid", thread->tid != NO_TASK, thread->tid);
		}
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
		set_key(object, keys->items[column], histogram->profile,
		        &histogram_cell(histogram, row, column)->place);
}

void histogram_options_add_json(struct json_object *document, const struct histogram_options *options)
{
	struct json_object *sort = json_add_array(document, "sort");
	VEC_EACH (key, &options->keys)
		json_add_text(sort, NULL, sort_key_names[*key]);
	const struct place_filter *filter = &options->filter;
	json_add_bool(document, "filtered", filter->comms.count || filter->dsos.count || filter->symbols.count);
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
		csv_text(&csv, histogram->profile->events.items[histogram->event].name);
		csv_values_of(&csv, row);
		csv_end_row(&csv);
	}
}
