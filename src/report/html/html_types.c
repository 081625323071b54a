#include "report/html/html_types.h"

#include "query/chains.h"
#include "report/source_text.h"
#include "report/type_view.h"
#include "types/short_name.h"

#include <inttypes.h>
#include <sys/param.h>

enum { LINE_LIMIT = 8, CHAIN_LIMIT = 6, CHAIN_DEPTH = 6, SOURCE_TEXT_LIMIT = 200, FUNCTION_WIDTH = 60 };

struct writer {
	const struct hot_types *types;
	struct source_texts texts;
};

static void add_cost(const struct writer *writer, struct json_object *object, const char *key,
                     struct sample_counts counts)
{
	json_add_unsigned(object, key, html_cost(counts, writer->types->total));
}

static void add_function(struct json_object *parent, const char *key, const char *name)
{
	AUTO_FREE char *shortened = name ? short_name(name, FUNCTION_WIDTH) : NULL;
	json_add_text(parent, key, shortened);
}

static void add_lines(struct writer *writer, struct json_object *array, struct tally_list tallies)
{
	AUTO_VEC hot_line_list lines = hot_lines(writer->types->slice->selected, tallies);
	lines.count = MIN(lines.count, LINE_LIMIT);
	VEC_EACH (line, &lines) {
		struct json_object *object = json_add_object(array, NULL);
		const char *text = source_text_trimmed(&writer->texts, line->line);
		AUTO_FREE char *clipped = text ? string_format("%.*s", SOURCE_TEXT_LIMIT, text) : NULL;
		add_cost(writer, object, "cost", line->heat.total);
		json_add_text(object, "file", line->line.file);
		json_add_unsigned(object, "line", line->line.line);
		add_function(object, "function", line->function);
		json_add_text(object, "text", clipped);
	}
}

static void add_callers(const struct writer *writer, struct json_object *array, struct tally_list tallies)
{
	const struct stacks *stacks = &writer->types->slice->selected->stacks;
	AUTO_CHAINS struct chain_set chains = {stacks, .depth_limit = CHAIN_DEPTH};
	VEC_EACH (tally, &tallies)
		if ((*tally)->stack != NO_ID)
			chains_add(&chains, *tally, NULL);
	chains_sort_hottest_first(&chains);
	for (size_t i = 0; i < MIN(chains.found.count, CHAIN_LIMIT); i++) {
		struct json_object *object = json_add_object(array, NULL), *names = json_add_array(object, "functions");
		add_cost(writer, object, "cost", chains.found.items[i].counts);
		VEC_EACH (function, &chains.found.items[i].nodes)
			add_function(names, NULL, stacks->functions.items[*function].name);
	}
}

static void add_heat(struct writer *writer, struct json_object *object, const struct layout_row *row)
{
	add_cost(writer, object, "cost", row->heat.total);
	add_cost(writer, object, "own", heat_of(writer->types->slice->profile, row->own).total);
	json_add_unsigned(object, "samples", row->heat.total.samples);
	json_add_unsigned(object, "reads", row->heat.reads.samples);
	json_add_unsigned(object, "writes", row->heat.writes.samples);
	add_lines(writer, json_add_array(object, "lines"), row->own);
	add_callers(writer, json_add_array(object, "callers"), row->own);
}

/* By position, as decodeType() in page/type_detail.js reads it: most rows are cold, and names would triple them. */
static void add_row(struct writer *writer, struct json_object *array, const struct hot_type *type,
                    const struct layout_row *row)
{
	AUTO_FREE char *text = layout_row_text(row);
	AUTO_FREE char *path = row->path ? short_field_path(row->path, type->type->language) : NULL;
	json_add_text(array, NULL, text);
	json_add_text(array, NULL, path);
	json_add_unsigned(array, NULL, row->depth);
	json_add_unsigned(array, NULL, row->offset);
	json_add_unsigned(array, NULL, row->size);
	json_add_unsigned(array, NULL, row->member ? row->member->bit_offset : 0);
	json_add_unsigned(array, NULL, row->member ? row->member->bit_size : 0);
	json_add_unsigned(array, NULL, row->kind != LAYOUT_MEMBER);
	json_add_if_known(array, NULL, row->is_open, row->open_size);
	if (row->heat.total.samples)
		add_heat(writer, json_add_object(array, NULL), row);
}

void html_write_types(FILE *out, const struct hot_types *types)
{
	struct writer writer = {types, .texts = {types->slice->selected}};
	VEC_EACH (type, &types->list) {
		AUTO_JSON struct json_object *object = json_record();
		AUTO_FREE char *label = hot_type_short_name(type, SIZE_MAX);
		json_add_text(object, "name", type->name);
		json_add_text(object, "label", label);
		json_add_bool(object, "is_record", type->is_record);
		json_add_text(object, "dso", type->binary->name);
		json_add_text(object, "file", type->declared_at.file);
		json_add_unsigned(object, "line", type->declared_at.line);
		struct json_object *rows = json_add_array(object, "rows");
		VEC_EACH (row, &type->rows)
			add_row(&writer, json_add_array(rows, NULL), type, row);
		json_write_for_html(out, object);
	}
	source_texts_free(&writer.texts);
}
