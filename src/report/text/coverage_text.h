#pragma once
#include "query/coverage.h"

#include <stdio.h>

/* Ends with a line "typed 91.2% of N accesses". */
void coverage_write(FILE *out, const struct coverage_options *options, const struct coverage *coverage);
