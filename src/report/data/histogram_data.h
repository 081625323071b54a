/* An ordered histogram as JSON or CSV. Each row has every key: a hierarchy's upper rows are left out. */
#pragma once
#include "query/histogram.h"
#include "report/data/json.h"

/* The dimension's members, with their values at the place. */
void dimension_add_json(struct json_object *row, const struct dimension *key, const struct place *place);

/* "sort" and "filtered", for the document. */
void histogram_options_add_json(struct json_object *document, const struct histogram_options *options,
                                const struct selection *selection);
/* "rows", for an event. */
void histogram_add_json(struct json_object *event, const struct histogram *histogram);

void histogram_write_csv_header(FILE *out, const struct histogram_options *options, bool with_children);
void histogram_write_csv(FILE *out, const struct histogram *histogram);
