/* The options that `record` and `run` share, and recording as they ask. */
#pragma once
#include "cli/command.h"
#include "record/record.h"

/* All zero is the default. */
struct record_settings {
	string_list events, processes, threads, branch_filter, labels, cgroups;
	const char *frequency, *call_graph, *cpus, *buffer_size, *compression, *clock;
	const char *duration, *duty_cycle, *switch_output;
	const char *cache_folder; /* The command has the option for it. */
	uint64_t period, load_latency, delay, switch_max_files;
	bool whole_system, frame_pointers, memory, data_addresses, branches, heap;
	bool user_only, kernel_only, no_inherit, no_cache, quiet;
};

/* For an OPTION_GROUP. The output path is the command's own option. The first are those that `top` has too. */
extern const struct command_option sampling_options[], record_options[];

/* Records the invocation's operands (or the processes in `settings`) into `path`, and says on standard error what it
 * wrote. The caller decides what to do with summary->exit_status. */
MUST_CHECK struct error *record_as_asked(struct invocation *invocation, const struct record_settings *settings,
                                         const char *path, struct record_summary *summary);
