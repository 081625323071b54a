/* Shows which cache lines threads share. */
#pragma once
#include "layout/sharing.h"
#include "report/format.h"

#include <stdio.h>

struct sharing_view {
	enum output_format format;
	double percent_limit; /* Of all samples. */
	bool colour;
};

void sharing_write(FILE *out, const struct sharing *sharing, const struct sharing_view *view);
