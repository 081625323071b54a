/* Hot functions instruction by instruction, as `perf annotate --stdio` shows them; and the same as JSON and CSV. */
#pragma once
#include "ingest/listing.h"
#include "query/hot_code.h"
#include "report/data/json.h"
#include "report/views/type_view.h"

struct code_view {
	const struct hot_code *code;
	const struct ingest *ingest; /* What the profile came through. */
	enum listing_detail detail;
};

/* Of the style, `skip_empty` leaves out the instructions without samples. */
void code_view_write(FILE *out, const struct code_view *view, const struct type_view_style *style);

/* "functions", for an event. */
void code_view_add_json(struct json_object *event, const struct code_view *view);
void code_view_write_csv_header(FILE *out, enum listing_detail detail);
void code_view_write_csv(FILE *out, const struct code_view *view);
