/* Tries changes to a program in a scratch copy of its folder, and keeps those that make it faster. */
#pragma once
#include "base/notices.h"
#include "base/paired.h"
#include "base/vec.h"
#include "base/workers.h"
#include "tune/setup.h"

enum measure { MEASURE_CPU, MEASURE_WALL };
enum remedy_kind {
	REMEDY_ALLOCATOR,
	REMEDY_HUGE_PAGES,
	REMEDY_LAYOUT,
	REMEDY_PROFILE,
	REMEDY_LTO,
	REMEDY_PROPELLER,
	REMEDY_KINDS
};

/* By enum remedy_kind; NULL-terminated. */
extern const char *const remedy_names[];

struct tune_request {
	const char *build, *check; /* For `sh`; either may be NULL. */
	char *const *workload;
	double budget_seconds;
	enum measure measure;
	const char *process_name; /* Or NULL for all. */
	bool skips[REMEDY_KINDS];
	const char *out;
	struct notices *notices;
	/* Told of each step, in untrusted text. */
	void (*say)(void *context, double seconds, const char *text);
	void *context;
	struct progress progress;
};

enum trial_outcome { TRIAL_NOT_TRIED, TRIAL_FAILED, TRIAL_NO_GAIN, TRIAL_UNCLEAR, TRIAL_OUTDONE, TRIAL_KEPT };

extern const char *const trial_outcome_names[];

/* One remedy, measured against the program with those that were kept before it. All text is untrusted. */
struct trial {
	const char *name;
	enum trial_outcome outcome;
	const char *detail; /* Why it failed or was not tried; or NULL. It may have several lines. */
	double most_gain;   /* As the advice predicted it, as a share; or 0. */
	struct paired_change change;
};

enum verdict {
	VERDICT_NOTHING,     /* No remedy was kept. */
	VERDICT_REFUTED,     /* Fresh runs did not bear the choice out, so it is dropped. */
	VERDICT_UNCONFIRMED, /* There was no time for fresh runs. */
	VERDICT_FASTER,
};

struct tuning {
	const struct tune_request *request;
	enum verdict verdict;
	int interruption; /* The signal, or 0. */
	double seconds_spent;
	VEC(const char *) findings; /* What the profile showed, as sentences. */
	VEC(struct trial) trials;
	struct setup chosen;
	const char *before_build; /* A shell command without which the build would not see the flags, or NULL. */
	/* From the fresh runs alone. */
	struct paired_change change;
	bool lacked_pairs; /* There was no time for as many as the noise calls for. */
	double seconds_before, bytes_before, bytes_after;
	const char *out; /* Canonical. */
	struct arena arena;
};

#define AUTO_TUNING CLEANUP(tuning_free)

/* Writes all files but the report. An interruption is no error once the program has been timed. */
MUST_CHECK struct error *tune(const struct tune_request *request, struct tuning *tuning);
void tuning_free(struct tuning *tuning);
/* Writes a file into the folder of results. An earlier one is kept as NAME.old. */
MUST_CHECK struct error *tuning_write_file(const struct tuning *tuning, const char *name, const char *text,
                                           size_t size);
