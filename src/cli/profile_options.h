/* The options that every command which reads recordings shares, and loading a profile from them. */
#pragma once
#include "cli/command.h"
#include "profile/profile.h"

/* The settings of `profile_options_group`. */
struct profile_settings {
	string_list inputs;
	struct image_search search;
	bool keep_skid;
};

/* -i and all of image_search_group, for an OPTION_GROUP over a struct profile_settings. */
extern const struct command_option profile_options_group[];
/* Without -i, for a command that names its inputs in another way; also over a struct profile_settings. */
extern const struct command_option profile_analysis_group[];
/* --symfs, -k, --kallsyms, --btf and --buildid-dir, over a struct image_search. */
extern const struct command_option image_search_group[];

/* What --buildid-dir gave, or else what the environment says; or NULL. */
const char *build_id_cache_folder(struct invocation *invocation, const char *given);
/* Adds what the environment says: the build-id cache, DEBUGINFOD_URLS and the number of threads. */
struct image_search complete_image_search(struct invocation *invocation, const struct image_search *given);
/* What -i named; without it, as in perf, standard input if that is a pipe, and else perf.data. Do not free it. */
string_list profile_inputs(struct invocation *invocation, const struct profile_settings *settings);

MUST_CHECK struct error *load_profile(struct invocation *invocation, const struct profile_settings *settings,
                                      struct profile_wants wants, struct profile **profile);
