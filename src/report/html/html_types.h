/* The members, source lines and callers of hot types, for the page. */
#pragma once
#include "query/hot_types.h"

#include <stdio.h>

/* What the page sizes and colours by. */
static inline uint64_t html_cost(struct sample_counts counts, struct sample_counts event_total)
{
	return event_total.period ? counts.period : counts.samples;
}

/* One line of JSON for each type, so that the page need only parse the one that it shows. */
void html_write_types(FILE *out, const struct hot_types *types);
