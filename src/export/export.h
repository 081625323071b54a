/* A profile in the formats of other tools. */
#pragma once
#include "query/selection.h"

#include <stdio.h>

struct export_options {
	const bool *events; /* For each of the profile's events, whether to write it. */
	bool by_period;     /* Folded stacks weigh their period, not their number of samples. */
	bool with_fields;   /* Folded stacks end in the field that was accessed. */
};

/* These two need threads and frames. */

/* Gzipped. With types, samples carry the type and field as labels. */
void export_pprof(FILE *out, const struct selected *selected, const struct export_options *options);
/* "comm;outermost;...;innermost count" for each distinct line, sorted. */
void export_folded(FILE *out, const struct selected *selected, const struct export_options *options);

/* A JSON object on one line for each event, site, process, allocation site, stack and quantum of time. It needs owners,
 * lines and threads. */
void export_jsonl(FILE *out, const struct selected *selected, const struct export_options *options);
