/* The command that is recorded, and the signals that end a recording. */
#pragma once
#include "base/error.h"

#include <signal.h>
#include <stdbool.h>

struct workload {
	char *const *command;   /* Or NULL. */
	char *const *variables; /* "NAME=VALUE", to add to its environment; or NULL. */
	pid_t pid;              /* 0 when there is none, or no longer. */
	int channel;            /* Releases the child, which answers with an errno if it cannot exec. */
	int signals;            /* Readable when workload_check() has news. */
	sigset_t earlier_mask;
	struct sigaction earlier_child_action;
	int exit_status; /* As a shell gives it. */
	bool interrupted, interrupted_by_terminal;
	bool asks_for_new_file; /* By SIGUSR2. */
	sigset_t watched;
};

#define AUTO_WORKLOAD CLEANUP(workload_end)

/* Takes over the signals, and forks a child that waits to run the command. Call workload_end() after a failure too. */
MUST_CHECK struct error *workload_prepare(char *const *command, char *const *variables, bool output_to_stderr,
                                          struct workload *workload);
/* Before any thread is started. */
void workload_watch_for_new_file(struct workload *workload);
MUST_CHECK struct error *workload_start(struct workload *workload);
/* Never blocks. True once the command has exited, or the recorder has been told to stop. */
bool workload_check(struct workload *workload);
/* Terminates a command that still runs, and gives the signals back. */
void workload_end(struct workload *workload);
