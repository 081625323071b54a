/* The files on one side of a comparison. Each is one run: a recording, a saved profile or a report in JSON. */
#pragma once
#include "cli/profile_options.h"
#include "ingest/json_report.h"
#include "query/diff.h"

struct diff_runs {
	struct diff_side side;
	VEC(struct diff_run {
		struct json_report report; /* Without a document where it is no JSON. */
		struct loaded loaded;
	})
	files;
	struct input_skips skips;
};

#define AUTO_DIFF_RUNS CLEANUP(diff_runs_free)

/* `operand` is a file, a folder or @LIST. */
MUST_CHECK struct error *diff_runs_find(struct invocation *invocation, const char *operand, struct diff_runs *runs);
/* A report among them that was not sorted by this key, or with NULL any report; else NULL. */
const struct json_report *diff_runs_lacking(const struct diff_runs *runs, const char *key);
/* Fills in the side. */
MUST_CHECK struct error *diff_runs_load(struct invocation *invocation, const struct profile_settings *settings,
                                        struct profile_wants wants, struct diff_runs *runs);
void diff_runs_free(struct diff_runs *runs);
