/* Shows what changed between two profiles. */
#pragma once
#include "query/layout_check.h"
#include "report/format.h"

#include <stdio.h>

struct diff_view {
	enum output_format format;
	double percent_limit; /* A row is shown if it has this share of either profile. */
	bool colour;
	/* Neither is in CSV. */
	struct name_list types;             /* Each gets a total of its own. */
	const struct layout_check *layouts; /* Or NULL. */
};

void diff_write(FILE *out, const struct diff *diff, const struct diff_view *view);
