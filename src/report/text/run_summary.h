/* One screen: the hottest fields with their source lines, where the rest of the time went, and what to do next. */
#pragma once
#include "query/hot_types.h"

#include <stdio.h>

void run_summary_write(FILE *out, const struct hot_types *types, bool colour);
