/* The filters that a page was written with, so that it can say why something is not in it. */
#pragma once
#include "query/selection.h"
#include "report/data/json.h"

/* For each: "option", as it could be typed, and "leaves_nothing" where no sample passes it, whatever the others. */
void html_add_filters(struct json_object *array, const struct selected *selected);
