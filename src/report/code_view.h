/* Hot functions instruction by instruction, as `perf annotate --stdio` shows them; and the same as JSON and CSV. */
#pragma once
#include "query/hot_code.h"
#include "report/data/json.h"
#include "report/type_view.h"

/* Of the style, `skip_empty` leaves out the instructions without samples. */
void code_view_write(FILE *out, const struct hot_code *code, enum listing_detail detail,
                     const struct type_view_style *style);

/* "functions", for an event. */
void code_view_add_json(struct json_object *event, const struct hot_code *code, enum listing_detail detail);
void code_view_write_csv_header(FILE *out, enum listing_detail detail);
void code_view_write_csv(FILE *out, const struct hot_code *code, enum listing_detail detail);
