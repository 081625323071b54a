/* Shows layout advice. */
#pragma once
#include "layout/advice/advice.h"
#include "report/format.h"

#include <stdio.h>

struct json_object;
/* The members of the JSON form, without its schema. */
void advice_add_json(struct json_object *document, const struct advice *advice);
void advice_write(FILE *out, const struct advice *advice, enum output_format format, bool colour);
