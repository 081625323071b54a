/* Reads back what `report --format=json` wrote. The text is untrusted. */
#pragma once
#include "query/cost_sheet.h"

struct saved_report {
	const char *path;
	struct json_object *document; /* NULL until it is parsed. */
};

#define AUTO_SAVED_REPORT CLEANUP(saved_report_free)

bool looks_like_json(struct span contents);
/* report->path names it in messages. */
MUST_CHECK struct error *saved_report_parse(struct saved_report *report, struct span contents);
void saved_report_free(struct saved_report *report);

/* Whether its sort keys give its rows the names that `key` needs. */
bool saved_report_has_key(const struct saved_report *report, enum cost_key key);
MUST_CHECK struct error *saved_report_add_costs(const struct saved_report *report, struct notices *notices,
                                                struct cost_sheet *sheet);

/* The sort key of `report` for each enum cost_key; NULL-terminated. */
extern const char *const cost_key_names[];
