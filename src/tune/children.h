/* Runs one command at a time to its end, with every process that it starts, and measures them. */
#pragma once
#include "base/error.h"

#include <signal.h>
#include <stdbool.h>

struct children {
	sigset_t awaited, earlier_mask;
	struct sigaction earlier_child_action;
	int interruption; /* The signal that asked us to stop, or 0. */
};

struct child_request {
	char *const *command, *const *environment;
	const char *folder;
	const char *input, *output, *errors; /* Paths. Without `errors`, those go to `output` too. */
	off_t input_offset;
	double deadline;          /* By seconds_now(). */
	const char *process_name; /* Whose CPU time and memory count; NULL for all. */
};

struct child_result {
	int status;       /* As from wait(). */
	bool was_stopped; /* By the deadline or an interruption. */
	double wall_seconds, cpu_seconds;
	double peak_bytes; /* Of the largest process. */
};

/* Until children_release(), orphans become our children, and Ctrl-C only sets `interruption`. */
void children_adopt(struct children *children);
void children_release(struct children *children);
bool children_interrupted(struct children *children);
/* What the command leaves running is ended too. It fails only if the command cannot start. */
MUST_CHECK struct error *children_run(struct children *children, const struct child_request *request,
                                      struct child_result *result);
/* "exited with status 2" or "was killed by SIGSEGV". The caller frees it. */
NEVER_NULL char *status_text(int status);
