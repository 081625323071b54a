/* Shows which cache lines threads share. */
#pragma once
#include "layout/sharing/sharing.h"
#include "report/format.h"

#include <stdio.h>

/* For `percent_limit`, in the command, the page and the browser alike. */
#define USUAL_SHARING_PERCENT 0.1

struct sharing_view {
	enum output_format format;
	double percent_limit; /* Of all samples. */
	bool colour;
};

struct json_object;
/* The members of the JSON form, without its schema. */
void sharing_add_json(struct json_object *document, const struct sharing *sharing, double percent_limit);
void sharing_write(FILE *out, const struct sharing *sharing, const struct sharing_view *view);
