/* One self-contained page for a whole profile. Its sources are in page/; this side writes the data that they draw. */
#pragma once
#include "layout/advice/advice.h"

#include <stdio.h>

struct html_request {
	const struct selected *selected; /* With outlines, owners and typedefs, and stacks where there are any. */
	const struct sharing *sharing;
	const struct advice *advice;
	double percent_limit; /* For types. */
};

void html_write(FILE *out, const struct html_request *request);
