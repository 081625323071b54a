/* Reads back what `report --format=json` wrote, as a profile that has only names and counts. The text is untrusted. */
#pragma once
#include "base/cursor.h"
#include "profile/profile.h"

struct json_report {
	const char *path;
	struct json_object *document; /* NULL until it is parsed. */
};

#define AUTO_JSON_REPORT CLEANUP(json_report_free)

bool looks_like_json(struct span contents);
/* report->path names it in messages. */
MUST_CHECK struct error *json_report_parse(struct json_report *report, struct span contents);
void json_report_free(struct json_report *report);

/* Whether its sort keys give its rows the names that `key` needs: typeoff, type, sym or dso. */
bool json_report_has_key(const struct json_report *report, const char *key);
/* Fills and finishes an empty profile. Its remarks say what the report leaves out. */
MUST_CHECK struct error *json_report_to_profile(const struct json_report *report, struct profile *profile);
