/* Hot types member by member, as `perf annotate --data-type` shows them; and the same as JSON and CSV. */
#pragma once
#include "query/hot_types.h"
#include "report/data/json.h"

struct type_view_style {
	enum { SHOW_PERCENT, SHOW_SAMPLES, SHOW_PERIOD } first_column;
	bool skip_empty; /* Leave out the members without samples. */
	bool colour;
};

void type_view_write(FILE *out, const struct hot_types *types, const struct type_view_style *style);

/* "types", for an event. */
void type_view_add_json(struct json_object *event, const struct hot_types *types);
void type_view_write_csv_header(FILE *out);
void type_view_write_csv(FILE *out, const struct hot_types *types);

/* "char name[56]", "unsigned int dirty:1", "4-byte hole". The caller frees it. */
char *layout_row_text(const struct layout_row *row);
/* See types/short_name.h. */
char *hot_type_short_name(const struct hot_type *type, size_t room);
/* "reads", "writes" or "61% reads, 39% writes". The caller frees it. */
char *heat_direction(const struct heat *heat);
