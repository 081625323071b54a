/* The options that choose among samples. */
#pragma once
#include "cli/command.h"
#include "query/selection.h"

struct sample_settings {
	const char *time, *cpus;
	string_list pids, tids, labels;
};

struct selection_settings {
	struct sample_settings samples;
	string_list comms, dsos, symbols, types;
};

/* --time, -C, --pid, --tid and --label, over a struct sample_settings. */
extern const struct command_option sample_options[];
/* --label alone, over a string_list. */
extern const struct command_option label_filter_options[];
/* --types, over a string_list. */
extern const struct command_option type_filter_options[];
/* All of those with -c, -d and -S, over a struct selection_settings. */
extern const struct command_option selection_options[];

MUST_CHECK struct error *sample_filter_from(struct invocation *invocation, const struct sample_settings *settings,
                                            struct sample_filter *filter);
MUST_CHECK struct error *label_list_from(struct invocation *invocation, const string_list *given,
                                         struct label_list *list);
/* An item file://PATH stands for the names in that file, one a line. */
MUST_CHECK struct error *name_list_from(struct invocation *invocation, const string_list *given,
                                        struct name_list *list);
/* Adds to the selection. */
MUST_CHECK struct error *selection_from(struct invocation *invocation, const struct selection_settings *settings,
                                        struct selection *selection);
/* "100ms", "2 s", or a bare number of nanoseconds. */
MUST_CHECK struct error *duration_from(struct invocation *invocation, const char *text, uint64_t *nanoseconds);
