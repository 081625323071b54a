#include "report/html/html_types.h"

#include "query/member_use.h"
#include "report/views/type_view.h"
#include "types/short_name.h"

/* The characters that the list of types has room for in a window of 1,280 pixels. */
enum { LIST_WIDTH = 23 };

/* By position, as decodeRow() in page/data.js reads it: there are many, and names would triple them. */
static void add_row(struct json_object *array, const struct hot_type *type, const struct layout_row *row)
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
}

static void add_record(struct json_object *object, const struct profile *profile, struct member_uses *uses,
                       const struct hot_type *type)
{
	json_add_address(object, "id", type_identity(type->type));
	json_add_text(object, "file", type->declared_at.file);
	json_add_unsigned(object, "line", type->declared_at.line);
	json_add_unsigned(object, "hole_bytes", record_use_of(uses, type->type).hole_bytes);
	struct json_object *typedefs = json_add_array(object, "typedefs");
	const char *name = type_bare_name(type->type);
	/* Anonymous records share their name, so a typedef cannot be told to be of this one. */
	for (size_t i = 0; !strstr(name, "(anonymous)") && i < profile->typedefs.count; i++)
		if (strcmp(profile->typedefs.items[i].record, name) == 0)
			json_add_text(typedefs, NULL, profile->typedefs.items[i].name);
}

void html_write_types(FILE *out, const struct hot_types *types)
{
	CLEANUP(member_uses_free) struct member_uses uses = member_uses_find(types->slice);
	VEC_EACH (type, &types->list) {
		AUTO_JSON struct json_object *object = json_record();
		AUTO_FREE char *label = hot_type_short_name(type, SIZE_MAX);
		AUTO_FREE char *brief = hot_type_short_name(type, LIST_WIDTH);
		json_add_text(object, "name", type->name);
		json_add_text(object, "label", label);
		json_add_text(object, "brief", brief);
		json_add_bool(object, "is_record", type->is_record);
		json_add_text(object, "dso", type->binary->name);
		if (type->is_record)
			add_record(object, types->slice->profile, &uses, type);
		else
			json_add_text(object, "scope", type->scope);
		struct json_object *rows = json_add_array(object, "rows");
		VEC_EACH (row, &type->rows)
			add_row(json_add_array(rows, NULL), type, row);
		json_write_line(out, object);
	}
}

uint32_t *html_rows_of_tallies(const struct hot_types *types)
{
	struct tally_range tallies = types->slice->tallies;
	uint32_t *numbers = memory_zeroed(tallies.count, sizeof(*numbers)), number = 0;
	VEC_EACH (type, &types->list) {
		VEC_EACH (row, &type->rows) {
			number++;
			VEC_EACH (tally, &row->own)
				numbers[*tally - tallies.items] = number;
		}
	}
	return numbers;
}
