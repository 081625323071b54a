/* Samples a live program through perf_event_open and writes a perf.data file.
 *
 * While it runs it owns the process's handling of SIGINT, SIGTERM, SIGHUP and SIGCHLD, and with several files SIGUSR2.
 * Software bursts also see SIGILL and SIGSEGV first: see host_cpu.h. */
#pragma once
#include "base/notices.h"

#include <stdbool.h>
#include <sys/types.h>

enum call_graph_method { CALL_GRAPH_NONE, CALL_GRAPH_FRAME_POINTERS, CALL_GRAPH_DWARF, CALL_GRAPH_LBR };

enum {
	RECORD_DEFAULT_FREQUENCY = 4000,
	RECORD_DEFAULT_STACK_SIZE = 8192,
	RECORD_STACK_SIZE_LIMIT = 65528,
	RECORD_DEFAULT_LOAD_LATENCY = 30,
};

#define RECORD_HIGHEST_FREQUENCY UINT64_MAX

/* Sampling for `window` nanoseconds in each `period`. */
struct duty_cycle {
	uint64_t window, period;
};

/* What to sample, and how often. Zero is the default for every member. */
struct sampling {
	const char *events; /* In perf's syntax. */
	uint64_t frequency, period;
	enum call_graph_method call_graph;
	uint32_t stack_size;
	bool no_stack_top; /* Without a call graph, do not even keep the bytes that show the nearest callers. */
	bool memory;       /* Sample loads and stores. */
	uint32_t load_latency;
	bool data_addresses;
	bool heap; /* Follow the command's allocations. */
	bool branches;
	uint64_t branch_filter; /* PERF_SAMPLE_BRANCH_*, for branch hardware. */
	bool user_only, kernel_only;
	bool no_inherit;
	bool has_clock; /* Else records are stamped by the kernel's own clock for them. */
	clockid_t clock;
	uint32_t delay_milliseconds; /* From the start of the recording to that of sampling. */
	struct duty_cycle duty;
	bool only_named_threads; /* The request's processes are threads, to be sampled without the others. */
};

/* When to start another file, beside SIGUSR2. 0 is no limit; without the first two, a duty cycle's window is a file. */
struct output_switching {
	bool is_on;
	uint64_t interval; /* In nanoseconds. */
	uint64_t size, most_files;
};

struct finished_file {
	char *path;
	uint64_t samples, bytes;
};

struct record_request {
	struct sampling sampling;
	const pid_t *processes; /* Running processes to sample. */
	size_t process_count;
	bool whole_system;
	const char *const *cgroups; /* They narrow the whole system. */
	size_t cgroup_count;
	const char *cpus;     /* "0-3,8", or NULL for all. */
	char *const *command; /* Or NULL. Beside `processes` or `whole_system` it only sets the duration. */
	const char *path;     /* "-" is standard output. */
	struct output_switching switching;
	uint64_t duration; /* In nanoseconds from the start of sampling, or 0. */
	int compression_level;
	size_t buffer_pages;      /* For each CPU, or 0. */
	const char *cache_folder; /* Where to keep binaries by build id, or NULL. */
	const char *labels;       /* See base/labels.h. */
	char *const *command_line;
	const char *version;
	/* Called before the command starts, and before a long wait for it. May be NULL. */
	void (*show_notices)(void *context);
	/* With switching: called for each file, once it has its name. */
	void (*finished)(void *context, const struct finished_file *file);
	void *context;
};

/* Why a software burst ended. */
enum burst_end {
	BURST_FULL,
	BURST_AT_SYSTEM_CALL,
	BURST_AT_UNSUPPORTED, /* An instruction that cannot be emulated exactly, or without registers that samples lack.
	                       */
	BURST_AT_FAULT,       /* Memory that cannot be read, or an exception. */
	BURST_TOO_LONG,       /* Many instructions without a taken branch. */
	BURST_AT_ESCAPE,      /* The thread ran on before its memory was read. */
	BURST_END_COUNT,
};

struct record_summary {
	uint64_t samples, lost, bytes;
	uint64_t files; /* With switching. */
	uint64_t bursts[BURST_END_COUNT];
	int exit_status;  /* The command's, as a shell gives it; 0 where there is none or the recorder ended it. */
	bool interrupted; /* By a signal to the recorder. */
};

MUST_CHECK struct error *record(const struct record_request *request, struct notices *notices,
                                struct record_summary *summary);
