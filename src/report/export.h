/* A profile in the formats of other tools. */
#pragma once
#include "profile/profile.h"

#include <stdio.h>

struct export_options {
	const bool *events; /* For each of the profile's events, whether to write it. */
	bool by_period;     /* Folded stacks weigh their period, not their number of samples. */
	bool with_fields;   /* Folded stacks end in the field that was accessed. */
};

/* These two need a profile with threads, in which every tally has a stack. */

/* Gzipped. With types, samples carry the type and field as labels. */
void export_pprof(FILE *out, const struct profile *profile, const struct export_options *options);
/* "comm;outermost;...;innermost count" for each distinct line, sorted. */
void export_folded(FILE *out, const struct profile *profile, const struct export_options *options);

/* A flat JSON object on one line for each event and site. It needs a profile with types. */
void export_jsonl(FILE *out, const struct profile *profile, const struct export_options *options);

/* "read", "write" or "read-write"; NULL where there is no access, or none is known. */
static inline const char *export_access_name(const struct attribution *attribution)
{
	return attribution->reads ? attribution->writes ? "read-write" : "read" : attribution->writes ? "write" : NULL;
}

/* "kind", "type", "field", "offset", "width", "access", "evidence" and "reason". */
struct json_object;
void export_add_attribution(struct json_object *row, const struct attribution *attribution);
