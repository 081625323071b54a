/* What every view says of an event before its rows: how many samples, and how far their addresses can be trusted. */
#pragma once
#include "query/selection.h"
#include "report/data/json.h"

/* A sentence without its full stop, for an event that has samples. */
const char *event_precision_text(const struct slice *slice);

/* perf's "# Samples:" and "# Event count" lines, and the precision. */
void event_write_header(FILE *out, const struct slice *slice);

/* "partial": true, where damage has left samples out. */
void profile_mark_json(struct json_object *document, const struct profile *profile);
/* A document with that mark, and the recordings under "inputs". */
NEVER_NULL struct json_object *profile_document(const char *kind, const struct profile *profile);
/* Appends the event's description to an array, and returns it. */
NEVER_NULL struct json_object *event_add_json(struct json_object *events, const struct slice *slice);
/* "percent", "samples" and "period". */
void counts_add_json(struct json_object *object, struct sample_counts counts, struct sample_counts whole);
