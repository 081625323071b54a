/* What every view says of an event before its rows: how many samples, and how far their addresses can be trusted. */
#pragma once
#include "profile/profile.h"
#include "report/data/json.h"

/* A sentence without its full stop, for an event that has samples. */
const char *event_precision_text(const struct profile *profile, uint32_t event);

/* perf's "# Samples:" and "# Event count" lines, and the precision. */
void event_write_header(FILE *out, const struct profile *profile, uint32_t event);

/* A document with the recordings under "inputs". */
NEVER_NULL struct json_object *profile_document(const char *kind, const struct profile *profile);
/* Appends the event's description to an array, and returns it. */
NEVER_NULL struct json_object *event_add_json(struct json_object *events, const struct profile *profile,
                                              uint32_t event);
/* "percent", "samples" and "period". */
void counts_add_json(struct json_object *object, struct sample_counts counts, struct sample_counts whole);
