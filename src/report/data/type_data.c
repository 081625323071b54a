/* The type view as JSON and CSV. */
#include "report/data/csv.h"
#include "report/event_summary.h"
#include "report/views/type_view.h"

static void add_heat(struct json_object *object, const struct heat *heat, struct sample_counts whole)
{
	counts_add_json(object, heat->total, whole);
	json_add_unsigned(object, "read_samples", heat->reads.samples);
	json_add_unsigned(object, "write_samples", heat->writes.samples);
}

static const char *row_kind(const struct layout_row *row)
{
	if (row->kind != LAYOUT_MEMBER)
		return row->kind == LAYOUT_HOLE ? "hole" : "padding";
	if (!row->member)
		return "type";
	return row->member->is_base ? "base" : "member";
}

static struct json_object *add_row(struct json_object *object, const struct layout_row *row, struct sample_counts whole)
{
	const struct member *member = row->member;
	const struct type *resolved = row->type ? type_resolve(row->type) : NULL;
	bool is_bit_field = member && member->bit_size, is_array = resolved && resolved->kind == TYPE_ARRAY;
	json_add_text(object, "entry", row_kind(row));
	json_add_unsigned(object, "depth", row->depth);
	json_add_text(object, "name", member ? member->name : NULL);
	json_add_text(object, "field", member && member->name ? row->path : NULL);
	json_add_text(object, "member_type", row->type ? type_name(row->type) : NULL);
	json_add_unsigned(object, "offset", row->offset);
	json_add_unsigned(object, "size", row->size);
	json_add_if_known(object, "bit_offset", is_bit_field, is_bit_field ? member->bit_offset : 0);
	json_add_if_known(object, "bit_size", is_bit_field, is_bit_field ? member->bit_size : 0);
	json_add_if_known(object, "array_length", is_array, is_array ? resolved->count : 0);
	add_heat(object, &row->heat, whole);
	return object;
}

static void add_lines(struct json_object *object, const struct selected *selected, const struct layout_row *row)
{
	AUTO_VEC hot_line_list lines = hot_lines(selected, row->own);
	struct json_object *array = json_add_array(object, "lines");
	VEC_EACH (line, &lines) {
		struct json_object *entry = json_add_object(array, NULL);
		json_add_text(entry, "file", line->line.file);
		json_add_if_known(entry, "line", line->line.file, line->line.line);
		json_add_text(entry, "symbol", line->function);
		add_heat(entry, &line->heat, row->heat.total);
	}
}

static struct json_object *add_identity(struct json_object *object, const struct hot_type *type)
{
	json_add_text(object, "type", type->name);
	if (type->is_record)
		json_add_address(object, "type_id", type_identity(type->type));
	else
		json_add_text(object, "type_id", NULL);
	json_add_text(object, "kind", type->is_record ? "record" : "scalar");
	json_add_text(object, "dso", type->binary ? type->binary->name : NULL);
	return object;
}

void type_view_add_json(struct json_object *event, const struct hot_types *types)
{
	struct json_object *array = json_add_array(event, "types");
	VEC_EACH (type, &types->list) {
		struct json_object *object = add_identity(json_add_object(array, NULL), type);

		json_add_unsigned(object, "size", type->type->size);
		json_add_text(object, "file", type->declared_at.file);
		json_add_if_known(object, "line", type->declared_at.file, type->declared_at.line);
		add_heat(object, &type->heat, types->total);
		struct json_object *members = json_add_array(object, "members");
		VEC_EACH (row, &type->rows)
			add_lines(add_row(json_add_object(members, NULL), row, type->heat.total),
			          types->slice->selected, row);
	}
}

void type_view_write_csv_header(FILE *out)
{
	struct csv csv = {out};
	AUTO_JSON struct json_object *blank = add_identity(json_record(), &(struct hot_type){0});
	csv_text(&csv, "event");
	csv_keys_of(&csv, add_row(blank, &(struct layout_row){0}, (struct sample_counts){0}));
	csv_end_row(&csv);
}

void type_view_write_csv(FILE *out, const struct hot_types *types)
{
	struct csv csv = {out};
	VEC_EACH (type, &types->list) {
		VEC_EACH (row, &type->rows) {
			AUTO_JSON struct json_object *object = add_identity(json_record(), type);
			csv_text(&csv, types->slice->event->name);
			csv_values_of(&csv, add_row(object, row, type->heat.total));
			csv_end_row(&csv);
		}
	}
}
