/* Inside tune/: the scratch folder, in which setups are built, run and checked.
 *
 * Every build and run happens at one path, `work`, so that none differs by where it lies. Each setup's files are
 * kept apart, and mirrored there before each run, which also undoes what the last run wrote. */
#pragma once
#include "tune/children.h"
#include "tune/folders.h"
#include "tune/tune.h"

/* How a run ended, and hashes of what it printed. */
struct behaviour {
	int status;
	uint64_t output, errors;
};

struct lab {
	const struct tune_request *request;
	struct arena *arena;
	struct children children;
	double started_at, deadline; /* No child outlives the deadline. */
	const char *own_program, *home, *scratch, *work, *sources, *profiles;
	struct file_search user_changes;
	char *const *environment, *const *workload;
	const char *input;
	off_t input_offset;
	unsigned names_made;
	/* How flags reach the build: see flag_routes.h. */
	bool wraps_compilers;
	const char *cmake_command;
	/* Of the unchanged program. */
	struct setup original;
	struct behaviour behaviour;
	bool output_varies, errors_vary;
	double original_cpu_seconds;
	double build_seconds, run_seconds; /* Wall time, with the copying around it. */
};

struct measurement {
	double seconds, bytes;
};

/* Copies the current folder. Call lab_close() after a failure too. */
MUST_CHECK struct error *lab_open(struct lab *lab);
void lab_close(struct lab *lab);
void lab_say(struct lab *lab, const char *format, ...) PRINTF_LIKE(2);
/* Whether an interruption or the deadline has come, which then is the cause of any error. */
bool lab_must_stop(struct lab *lab);
/* A path in the scratch folder that has not been used. */
const char *lab_new_path(struct lab *lab, const char *stem);
/* Runs a command in `work`, and fails unless it exits with 0. `*output`, if asked for, is its standard output. */
MUST_CHECK struct error *lab_call(struct lab *lab, const char *const *command, struct setting_list settings,
                                  const char **output);
/* Sets its folder, and leaves it in `work`. Without a build command that is just the user's files. */
MUST_CHECK struct error *lab_build(struct lab *lab, struct setup *setup);
/* Removes its files, unless `kept` or the original has the same. */
void lab_discard(struct lab *lab, const struct setup *setup, const struct setup *kept);

/* runs.c */
/* Builds the original, and learns how it behaves. */
MUST_CHECK struct error *lab_learn_original(struct lab *lab);
/* It fails unless the run behaves as the original does and, if `checks`, passes the user's check. */
MUST_CHECK struct error *lab_measure(struct lab *lab, const struct setup *setup, bool checks,
                                     struct measurement *taken);
/* Runs the workload under `hotfield record`, and leaves the setup's files in `work`. */
MUST_CHECK struct error *lab_record(struct lab *lab, const struct setup *setup, bool with_branches,
                                    const char **recording);

/* lab.c, for runs.c */
/* Fills in the folder and the deadline, and fails if the child is stopped. */
MUST_CHECK struct error *lab_spawn(struct lab *lab, const char *what, struct child_request request,
                                   struct child_result *result);
/* "WHAT exited with status 2", with the last lines of the file. */
NEVER_NULL struct error *lab_failure(struct lab *lab, const char *what, int status, const char *log);
const char *lab_path(struct lab *lab, const char *name);
/* With the user's folder replaced by `work`. */
char *lab_relocated(struct lab *lab, const char *text);
