/* Runs the workload, and holds each run to what the unchanged program does. */
#include "base/clock.h"
#include "base/hash.h"
#include "base/input_file.h"
#include "tune/lab.h"

#include <math.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Two runs show whether the output varies; a third makes a chance agreement unlikely. */
enum { LEARNING_RUNS = 3 };
/* A run that takes this many times as long as the original, and these seconds more, hangs. */
static const double hanging_factor = 10, hanging_seconds = 10;
/* Starting a process is much of a shorter run. */
static const double least_useful_seconds = 0.05;
/* The weight of the latest run in the estimate of how long one takes; the machine's load changes. */
static const double latest_run_weight = 0.2;

static uint64_t hash_of_file(const char *path)
{
	AUTO_UNMAP struct span contents = {0};
	error_free(input_map(path, &contents));
	return hash_bytes(contents.bytes, contents.size);
}

static struct error *run_workload(struct lab *lab, const struct setup *setup, char *const *command,
                                  struct child_result *result)
{
	TRY(folder_mirror(setup->folder, lab->work));
	AUTO_ARENA struct arena arena = {0};
	bool may_hang = setup->folder != lab->original.folder || setup->run.count;
	struct child_request request = {
		command,
		settings_applied(setup->run, lab->environment, &arena),
		.input = lab->input,
		.input_offset = lab->input_offset,
		.output = lab_path(lab, "output"),
		.errors = lab_path(lab, "errors"),
		.deadline = may_hang ? seconds_now() + hanging_factor * lab->run_seconds + hanging_seconds : 0,
		.process_name = command == lab->workload ? lab->request->process_name : NULL,
	};
	return lab_spawn(lab, "the workload", request, result);
}

static struct error *workload_failure(struct lab *lab, const char *what, int status)
{
	bool has_errors = hash_of_file(lab_path(lab, "errors")) != hash_bytes("", 0);
	return lab_failure(lab, what, status, lab_path(lab, has_errors ? "errors" : "output"));
}

static struct error *run_check(struct lab *lab, const struct setup *setup)
{
	const char *log = lab_path(lab, "check-output");
	struct child_result result;
	TRY(lab_spawn(lab, "the check",
	              (struct child_request){(char *[]){"/bin/sh", "-c", lab_relocated(lab, lab->request->check), NULL},
	                                     settings_applied(setup->run, lab->environment, lab->arena),
	                                     .input = lab_path(lab, "output"), .output = log},
	              &result));
	return result.status ? lab_failure(lab, "the check", result.status, log) : NULL;
}

static struct error *learn_variation(struct lab *lab, struct behaviour behaviour)
{
	lab->errors_vary |= behaviour.errors != lab->behaviour.errors;
	lab->output_varies |= behaviour.output != lab->behaviour.output;
	if (lab->output_varies && !lab->request->check)
		return error_cure(
			error_new("the workload prints something else on each run, so its output cannot show that "
		                  "a change is harmless"),
			"give --check 'COMMAND', which must exit with 0 where the program is right; its input "
			"is the workload's output");
	return NULL;
}

static struct error *compare(struct lab *lab, const struct setup *setup, int status)
{
	struct behaviour behaviour = {status, hash_of_file(lab_path(lab, "output")),
	                              hash_of_file(lab_path(lab, "errors"))};
	bool is_original = setup == &lab->original;
	/* A program such as diff or grep ends well with another status than 0; only a check can tell. */
	if (is_original && lab->run_seconds == 0 && (!status || (lab->request->check && WIFEXITED(status))))
		lab->behaviour = behaviour;
	if (status != lab->behaviour.status)
		return workload_failure(lab, "the workload", status);
	if (is_original)
		return learn_variation(lab, behaviour);
	if (!lab->output_varies && behaviour.output != lab->behaviour.output)
		return error_new("the workload printed something else");
	if (!lab->errors_vary && behaviour.errors != lab->behaviour.errors)
		return workload_failure(lab, "the workload printed other messages, and", status);
	return NULL;
}

static struct error *measure_once(struct lab *lab, const struct setup *setup, bool checks, struct measurement *taken)
{
	const struct tune_request *request = lab->request;
	double started_at = seconds_now();
	struct child_result result;
	TRY(run_workload(lab, setup, lab->workload, &result));
	TRY(compare(lab, setup, result.status));
	if (request->process_name && result.cpu_seconds == 0)
		return error_cure(
			error_new("the workload started no process named '%s' that lived long enough to measure",
		                  request->process_name),
			"give --process the name that 'ps -o comm' shows");
	if (setup == &lab->original)
		lab->original_cpu_seconds = result.cpu_seconds;
	double seconds = seconds_now() - started_at;
	lab->run_seconds += (lab->run_seconds > 0 ? latest_run_weight : 1) * (seconds - lab->run_seconds);
	/* Ratios are taken of both. */
	*taken = (struct measurement){
		fmax(request->measure == MEASURE_WALL ? result.wall_seconds : result.cpu_seconds, 1e-6),
		fmax(result.peak_bytes, 1)};
	return checks && request->check ? run_check(lab, setup) : NULL;
}

struct error *lab_measure(struct lab *lab, const struct setup *setup, bool checks, struct measurement *taken)
{
	struct error *error = measure_once(lab, setup, checks, taken);
	if (!error || setup == &lab->original || lab_must_stop(lab))
		return error;
	/* The original may print something else by now too, as with the time of day. */
	int varying = lab->output_varies + lab->errors_vary;
	struct error *own = measure_once(lab, &lab->original, false, taken);
	if (lab->output_varies + lab->errors_vary == varying) {
		error_free(own);
		return error;
	}
	error_free(error);
	return own ? own : measure_once(lab, setup, checks, taken);
}

/* Only the current folder is copied. */
static struct error *with_cure_for_parent(const struct lab *lab, struct error *error)
{
	bool names_parent = lab->request->build && strstr(lab->request->build, "..");
	for (char *const *word = lab->workload; *word; word++)
		names_parent |= strstr(*word, "../") != NULL;
	return error && !error->cure && names_parent
	               ? error_cure(error, "it runs in a copy of this folder alone: start in one that holds all it "
	                                   "needs, or name the rest by absolute paths")
	               : error;
}

/* Whether we write to it ourselves, as with `hotfield tune >log`. */
static bool is_own_output(const char *path)
{
	AUTO_FREE char *output = realpath("/proc/self/fd/1", NULL), *errors = realpath("/proc/self/fd/2", NULL);
	return (output && strcmp(path, output) == 0) || (errors && strcmp(path, errors) == 0);
}

/* A path that is built into a program, or that is put together as it runs, cannot be redirected to the copy. */
static void warn_of_changed_files(struct lab *lab)
{
	AUTO_VEC path_list changed = folder_find(lab->home, &lab->user_changes, lab->arena);
	VEC_EACH (path, &changed) {
		if (!is_own_output(*path)) {
			notices_add(lab->request->notices, NOTICE_WARNING,
			            "%s changed meanwhile: if the build or the workload wrote it, give them a relative "
			            "path",
			            *path);
			return;
		}
	}
}

struct error *lab_learn_original(struct lab *lab)
{
	int waiting = 0;
	if (!isatty(STDIN_FILENO) && strcmp(lab->input, "/dev/null") == 0 && !ioctl(STDIN_FILENO, FIONREAD, &waiting) &&
	    waiting)
		notices_add(lab->request->notices, NOTICE_WARNING,
		            "the workload gets no input, since a pipe cannot be read again: redirect from a file");
	if (lab->request->build)
		lab_say(lab, "Building the program as it is");
	TRY(with_cure_for_parent(lab, lab_build(lab, &lab->original)));
	lab_say(lab, "Running it as it is");
	struct measurement taken;
	for (unsigned run = 0; run < LEARNING_RUNS; run++)
		TRY(with_cure_for_parent(lab, lab_measure(lab, &lab->original, run == 0, &taken)));
	warn_of_changed_files(lab);
	if (taken.seconds < least_useful_seconds)
		notices_add(lab->request->notices, NOTICE_WARNING,
		            "the workload takes only %.0f ms: give it more work, about a second's",
		            1000 * taken.seconds);
	return NULL;
}

struct error *lab_record(struct lab *lab, const struct setup *setup, bool with_branches, const char **recording)
{
	*recording = lab_new_path(lab, "recording");
	const char *const words[] = {lab->own_program, "record", with_branches ? "-qNb" : "-qN", "-o",
	                             *recording,       "--"};
	AUTO_VEC VEC(char *) command = {0};
	for (size_t i = 0; i < COUNT_OF(words); i++)
		VEC_PUSH(&command, (char *)words[i]);
	for (char *const *word = lab->workload; *word; word++)
		VEC_PUSH(&command, *word);
	VEC_PUSH(&command, NULL);
	/* An allocator is not to be loaded into the recorder. */
	struct setup plain = {.folder = setup->folder};
	struct child_result result;
	TRY(run_workload(lab, &plain, command.items, &result));
	return result.status == lab->behaviour.status ? NULL
	                                              : workload_failure(lab, "'hotfield record'", result.status);
}
