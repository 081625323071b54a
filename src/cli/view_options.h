/* The options that `report` and `annotate` share: which samples to show, in which form, and with what evidence. */
#pragma once
#include "cli/profile_options.h"
#include "report/views/evidence.h"

struct view_settings {
	struct profile_settings profile;
	string_list debug;
	double percent_limit;
	enum output_format format;
	bool show_samples, show_period, quiet;
	/* view_prepare() completes it from the rest. */
	struct evidence_request evidence;
};

/* For an OPTION_GROUP. Its letters are i k c C d S n q f. */
extern const struct command_option view_options[];

/* Checks the settings. */
MUST_CHECK struct error *view_prepare(struct invocation *invocation, struct view_settings *settings);
/* Adds what the settings need to what `loaded` wants. Says so where there are no samples, or many without a type. */
MUST_CHECK struct error *view_load(struct invocation *invocation, const struct view_settings *settings,
                                   struct loaded *loaded);

static inline bool view_wants_evidence(const struct view_settings *settings)
{
	return settings->evidence.type_stat || settings->evidence.instruction_stat || settings->evidence.explain;
}
