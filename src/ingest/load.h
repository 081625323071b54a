/* Recordings and saved profiles, into one finished profile. */
#pragma once
#include "ingest/ingest.h"
#include "profile/compact.h"

struct load_options {
	const char *const *inputs; /* "-" is standard input. */
	size_t input_count;
	bool ignores_order; /* Of the inputs, as a saved profile must. */
	/* Its filter applies only to recordings: select with it too. */
	struct ingest_options ingest;
	const char *replaced; /* The file that the result will replace, or NULL. As an input it is never skipped. */
	/* Of the profile that will be saved. Loading compacts as it goes, unless the filter still needs the detail. */
	enum compaction compaction;
	struct head_start *head_start; /* Of the one input, or NULL. */
};

/* A recording without samples gives an empty profile. Unless `live` is NULL it gets what the recordings came through,
 * for showing their code, and a saved profile is refused. */
MUST_CHECK struct error *profile_load(const struct load_options *options, struct profile **profile,
                                      struct ingest **live);
