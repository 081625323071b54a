/* The options that every command which reads recordings shares, and loading a profile from them. */
#pragma once
#include "cli/selection_options.h"
#include "ingest/load.h"

/* The settings of `profile_options_group`. */
struct profile_settings {
	string_list inputs;
	struct image_search search;
	bool keep_skid;
	struct selection_settings selection;
};

/* For an OPTION_GROUP over a struct profile_settings: all of the next two, and of selection_options. */
extern const struct command_option profile_options_group[];
/* Over the same: -i; and --keep-skid with image_search_group. */
extern const struct command_option profile_input_group[];
extern const struct command_option profile_analysis_group[];
/* --symfs, -k, --kallsyms, --btf and --buildid-dir, over a struct image_search. */
extern const struct command_option image_search_group[];

/* What --buildid-dir gave, or else what the environment says; or NULL. */
const char *build_id_cache_folder(struct invocation *invocation, const char *given);
/* Adds what the environment says: the build-id cache, DEBUGINFOD_URLS and the number of threads. */
struct image_search complete_image_search(struct invocation *invocation, const struct image_search *given);
/* The files that -i named, with those of folders and lists; without it, as in perf, standard input if that is a pipe,
 * and else perf.data. Do not free the list. Pass what keeps one from being read to input_skip(). */
MUST_CHECK struct error *profile_inputs(struct invocation *invocation, const struct profile_settings *settings,
                                        string_list *inputs);

struct ingest_options ingest_options_from(struct invocation *invocation, const struct profile_settings *settings,
                                          struct profile_wants wants, struct sample_filter filter);

/* Set the first group, and zero the rest. */
struct loaded {
	struct selection selection; /* The settings' filters are added to it. */
	const char *type_name;      /* One that the user typed, or NULL. A typedef's becomes its record's. */
	bool keeps_ingest, ignores_order;
	const char *replaced; /* For these two, see struct load_options. */
	enum compaction compaction;
	struct head_start *head_start; /* Likewise. */

	struct profile *profile;
	struct selected *selected;
	struct ingest *ingest;
};

#define AUTO_LOADED CLEANUP(loaded_free)

/* Loads the inputs and selects their samples. It says so where the filters leave none. */
MUST_CHECK struct error *load_samples(struct invocation *invocation, const struct profile_settings *settings,
                                      struct loaded *loaded);
void loaded_free(struct loaded *loaded);
/* As events_choose(), with an error that lists the events. */
MUST_CHECK struct error *choose_events(struct invocation *invocation, const struct selected *selected, const char *name,
                                       bool *chosen);
