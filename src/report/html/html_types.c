#include "report/html/html_types.h"

#include "report/source_text.h"
#include "report/type_view.h"

#include <inttypes.h>
#include <sys/param.h>

enum { LINE_LIMIT = 8, CHAIN_LIMIT = 6, CHAIN_DEPTH = 6, SOURCE_TEXT_LIMIT = 200 };

struct writer {
	const struct hot_types *types;
	struct source_texts texts;
};

static void add_cost(const struct writer *writer, struct json_object *object, const char *key,
                     struct sample_counts counts)
{
	json_add_unsigned(object, key, html_cost(counts, writer->types->total));
}

static void add_lines(struct writer *writer, struct json_object *array, struct tally_list tallies)
{
	AUTO_VEC hot_line_list lines = hot_lines(writer->types->profile, tallies);
	lines.count = MIN(lines.count, LINE_LIMIT);
	VEC_EACH (line, &lines) {
		struct json_object *object = json_add_object(array, NULL);
		const char *text = source_text_trimmed(&writer->texts, line->line);
		AUTO_FREE char *clipped = text ? string_format("%.*s", SOURCE_TEXT_LIMIT, text) : NULL;
		add_cost(writer, object, "cost", line->heat.total);
		json_add_text(object, "file", line->line.file);
		json_add_unsigned(object, "line", line->line.line);
		json_add_text(object, "function", line->function);
		json_add_text(object, "text", clipped);
	}
}

struct chain {
	const struct stack_function *functions[CHAIN_DEPTH]; /* The innermost first; NULL past the stack's end. */
	struct sample_counts counts;
	size_t first_seen;
};

static int hottest_chain_first(const void *left, const void *right)
{
	const struct chain *a = left, *b = right;
	int order = counts_compare_falling(a->counts, b->counts);
	return order ? order : COMPARE(a->first_seen, b->first_seen);
}

static void add_callers(const struct writer *writer, struct json_object *array, struct tally_list tallies)
{
	const struct stacks *stacks = &writer->types->profile->stacks;
	AUTO_TABLE struct table table = TABLE_OF(struct chain, functions);
	VEC_EACH (tally, &tallies) {
		if ((*tally)->stack == NO_STACK)
			continue;
		const struct stack *stack = &stacks->list.items[(*tally)->stack];
		const struct stack_function *functions[CHAIN_DEPTH] = {0};
		for (uint32_t level = 0; level < MIN(stack->depth, CHAIN_DEPTH); level++)
			functions[level] = stack_function_at(stacks, stack, level);
		struct chain *chain = table_add(&table, functions, NULL);
		chain->first_seen = table_index(&table, chain);
		counts_add(&chain->counts, (*tally)->counts);
	}
	if (table.count)
		qsort(table.entries, table.count, sizeof(struct chain), hottest_chain_first);
	for (size_t i = 0; i < MIN(table.count, CHAIN_LIMIT); i++) {
		const struct chain *chain = table_at(&table, i);
		struct json_object *object = json_add_object(array, NULL), *names = json_add_array(object, "functions");
		add_cost(writer, object, "cost", chain->counts);
		for (size_t level = 0; level < CHAIN_DEPTH && chain->functions[level]; level++)
			json_add_text(names, NULL, chain->functions[level]->name);
	}
}

static void add_heat(struct writer *writer, struct json_object *object, const struct layout_row *row)
{
	add_cost(writer, object, "cost", row->heat.total);
	add_cost(writer, object, "own", heat_of(writer->types->profile, row->own).total);
	json_add_unsigned(object, "samples", row->heat.total.samples);
	json_add_unsigned(object, "reads", row->heat.reads.samples);
	json_add_unsigned(object, "writes", row->heat.writes.samples);
	add_lines(writer, json_add_array(object, "lines"), row->own);
	add_callers(writer, json_add_array(object, "callers"), row->own);
}

/* By position, as decodeType() in page/type_detail.js reads it: most rows are cold, and names would triple them. */
static void add_row(struct writer *writer, struct json_object *array, const struct layout_row *row)
{
	AUTO_FREE char *text = layout_row_text(row);
	json_add_text(array, NULL, text);
	json_add_text(array, NULL, row->path);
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
	struct writer writer = {types, .texts = {types->profile}};
	VEC_EACH (type, &types->list) {
		AUTO_JSON struct json_object *object = json_record();
		json_add_text(object, "name", type->name);
		json_add_bool(object, "is_record", type->is_record);
		json_add_text(object, "dso", image_name(type->image));
		json_add_text(object, "file", type->declared_at.file);
		json_add_unsigned(object, "line", type->declared_at.line);
		struct json_object *rows = json_add_array(object, "rows");
		VEC_EACH (row, &type->rows)
			add_row(&writer, json_add_array(rows, NULL), row);
		json_write_for_html(out, object);
	}
	source_texts_free(&writer.texts);
}
