#include "tune/lab.h"

#include "base/clock.h"
#include "base/input_file.h"
#include "base/path.h"
#include "tune/flag_routes.h"

#include <errno.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOG_LINES_SHOWN = 20, LOG_BYTES_SHOWN = 4000, TOOL_OUTPUT_LIMIT = 256 << 20 };

void lab_say(struct lab *lab, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	AUTO_FREE char *text = string_vformat(format, arguments);
	va_end(arguments);
	lab->request->say(lab->request->context, seconds_now() - lab->started_at, text);
}

bool lab_must_stop(struct lab *lab)
{
	return children_interrupted(&lab->children) || seconds_now() >= lab->deadline;
}

static bool should_stop(void *lab)
{
	return lab_must_stop(lab);
}

const char *lab_path(struct lab *lab, const char *name)
{
	return arena_format(lab->arena, "%s/%s", lab->scratch, name);
}

const char *lab_new_path(struct lab *lab, const char *stem)
{
	return arena_format(lab->arena, "%s/%s-%u", lab->scratch, stem, ++lab->names_made);
}

static char *with_name_relocated(struct lab *lab, const char *text, const char *name)
{
	AUTO_FREE char *relocated = text_relocated(text, name, lab->work);
	char *result = arena_string(lab->arena, relocated);
	const char *home = getenv("HOME"), *rest = home && *home ? path_within(name, home) : NULL;
	static const char *const homes[] = {"~", "$HOME", "${HOME}"};
	for (size_t i = 0; rest && i < COUNT_OF(homes); i++) {
		AUTO_FREE char *short_name = string_format("%s/%s", homes[i], rest);
		AUTO_FREE char *again = text_relocated(result, short_name, lab->work);
		result = arena_string(lab->arena, again);
	}
	return result;
}

char *lab_relocated(struct lab *lab, const char *text)
{
	char *relocated = with_name_relocated(lab, text, lab->home);
	/* The shell's name for the folder may go through a link. */
	AUTO_FREE char *as_typed = get_current_dir_name();
	return as_typed && strcmp(as_typed, lab->home) != 0 ? with_name_relocated(lab, relocated, as_typed) : relocated;
}

static char *const *all_relocated(struct lab *lab, char *const *texts)
{
	size_t count = 0;
	while (texts[count])
		count++;
	char **copies = ARENA_NEW(lab->arena, char *, count + 1);
	for (size_t i = 0; i < count; i++)
		copies[i] = lab_relocated(lab, texts[i]);
	return copies;
}

static struct error *resolve(struct lab *lab, const char *path, const char **resolved)
{
	AUTO_FREE char *real = realpath(path, NULL);
	if (!real)
		return error_system(errno, "cannot find %s", path);
	*resolved = arena_string(lab->arena, real);
	return NULL;
}

static struct error *make_scratch(struct lab *lab)
{
	const char *parent = temporary_folder();
	char *scratch = arena_format(lab->arena, "%s/hotfield-tune-XXXXXX", parent);
	if (!mkdtemp(scratch))
		return error_cure(error_system(errno, "cannot make a scratch folder in %s", parent),
		                  "set TMPDIR to a folder that can be written");
	TRY(resolve(lab, scratch, &lab->scratch));
	/* It takes the place of a path that a command may not have quoted, as in `rm -r PATH/build`. */
	if ((lab->request->build || lab->request->check) && strpbrk(lab->scratch, " \t\n'\"\\$&;|()<>*?`"))
		return error_cure(error_new("a shell would misread the name of the scratch folder, in %s", parent),
		                  "set TMPDIR to a folder with a plainer name");
	lab->sources = lab_path(lab, "sources");
	lab->profiles = lab_path(lab, "profiles");
	/* A command that names the folder through a link quotes no more than the link's name needs. */
	AUTO_FREE char *as_typed = get_current_dir_name();
	bool is_plainer = as_typed && is_plain_word(basename(as_typed)) && !is_plain_word(basename(lab->home));
	lab->work = arena_format(lab->arena, "%s/work/%s", lab->scratch, is_plainer ? "project" : basename(lab->home));
	if (mkdir(lab->profiles, S_IRWXU) != 0 || mkdir(lab_path(lab, "work"), S_IRWXU) != 0)
		return error_system(errno, "cannot write in %s", lab->scratch);
	return NULL;
}

/* Only a file can be read again by each run. */
static void choose_input(struct lab *lab)
{
	struct stat status;
	bool is_file = fstat(STDIN_FILENO, &status) == 0 && S_ISREG(status.st_mode);
	lab->input = is_file ? "/proc/self/fd/0" : "/dev/null";
	lab->input_offset = is_file ? lseek(STDIN_FILENO, 0, SEEK_CUR) : 0;
}

struct error *lab_open(struct lab *lab)
{
	children_adopt(&lab->children);
	choose_input(lab);
	TRY(resolve(lab, "/proc/self/exe", &lab->own_program));
	TRY(resolve(lab, ".", &lab->home));
	if (strcmp(lab->home, "/") == 0)
		return error_cure(error_new("the current folder is copied, and it is /"),
		                  "run it in the program's folder");
	TRY(make_scratch(lab));
	lab->environment = settings_applied((struct setting_list){&(struct setting){"PWD", "", lab->work}, 1},
	                                    all_relocated(lab, environ), lab->arena);
	lab->workload = all_relocated(lab, lab->request->workload);
	VEC_PUSH(&lab->user_changes.left_out, lab->scratch);
	lab_say(lab, "Copying this folder to %s", lab->work);
	TRY(folder_import(&(struct folder_import){lab->home, lab->sources, lab->work, lab->user_changes.left_out,
	                                          lab->request->build != NULL, should_stop, lab,
	                                          lab->request->notices}));
	clock_gettime(CLOCK_REALTIME, &lab->user_changes.changed_after);
	return NULL;
}

void lab_close(struct lab *lab)
{
	if (lab->scratch)
		folder_remove(lab->scratch);
	VEC_FREE(&lab->user_changes.left_out);
	children_release(&lab->children);
}

struct error *lab_spawn(struct lab *lab, const char *what, struct child_request request, struct child_result *result)
{
	request.folder = lab->work;
	request.input = request.input ? request.input : "/dev/null";
	request.deadline = request.deadline > 0 ? fmin(request.deadline, lab->deadline) : lab->deadline;
	*result = (struct child_result){.was_stopped = true};
	if (!lab_must_stop(lab))
		TRY(children_run(&lab->children, &request, result));
	if (!result->was_stopped)
		return NULL;
	if (lab->children.interruption)
		return error_new("interrupted during %s", what);
	if (!lab_must_stop(lab))
		return error_new("%s had not ended after %.0f s", what, result->wall_seconds);
	return error_cure(error_new("the budget ran out during %s", what), "raise --budget");
}

struct error *lab_failure(struct lab *lab, const char *what, int status, const char *log)
{
	AUTO_FREE char *cause = status_text(status);
	AUTO_UNMAP struct span text = {0};
	error_free(input_map(log, &text));
	size_t end = text.size - (text.size && text.bytes[text.size - 1] == '\n'), start = end;
	for (unsigned lines = 0; start && end - start < LOG_BYTES_SHOWN; start--)
		if (text.bytes[start - 1] == '\n' && ++lines == LOG_LINES_SHOWN)
			break;
	if (start == end)
		return error_new("%s %s", what, cause);
	AUTO_FREE char *tail = string_format("%.*s", (int)(end - start), (const char *)text.bytes + start);
	AUTO_FREE char *at_home = text_relocated(tail, lab->work, lab->home);
	return error_new("%s %s:\n%s", what, cause, at_home);
}

struct error *lab_call(struct lab *lab, const char *const *command, struct setting_list settings, const char **output)
{
	const char *what =
		command[0] == lab->own_program ? arena_format(lab->arena, "'hotfield %s'", command[1]) : command[0];
	const char *printed = lab_path(lab, "tool-output"), *log = lab_path(lab, "tool-errors");
	struct child_result result;
	TRY(lab_spawn(lab, what,
	              (struct child_request){(char *const *)command,
	                                     settings_applied(settings, lab->environment, lab->arena),
	                                     .output = printed, .errors = log},
	              &result));
	if (result.status)
		return lab_failure(lab, what, result.status, log);
	if (!output)
		return NULL;
	AUTO_FREE char *text = NULL;
	TRY(input_read(printed, TOOL_OUTPUT_LIMIT, &text, NULL));
	*output = arena_string(lab->arena, text);
	return NULL;
}

struct error *lab_build(struct lab *lab, struct setup *setup)
{
	double started_at = seconds_now();
	setup->folder = lab->request->build ? NULL : lab->sources;
	TRY(folder_mirror(lab->sources, lab->work));
	if (!lab->request->build)
		return NULL;
	TRY(edits_apply(setup->edits, lab->work));
	const char *log = lab_path(lab, "build-output"), *command = lab->request->build;
	if (lab->cmake_command && settings_value(setup->build, "CFLAGS"))
		command = arena_format(lab->arena, "%s || exit\n%s", lab->cmake_command, command);
	struct child_result result;
	TRY(lab_spawn(lab, "the build",
	              (struct child_request){
			      (char *[]){"/bin/sh", "-c", lab_relocated(lab, command), NULL},
			      settings_applied(settings_routed(lab, setup->build), lab->environment, lab->arena),
			      .output = log},
	              &result));
	if (result.status)
		return lab_failure(lab, "the build", result.status, log);
	setup->folder = lab_new_path(lab, "build");
	TRY(folder_mirror(lab->work, setup->folder));
	lab->build_seconds = fmax(lab->build_seconds, seconds_now() - started_at);
	return NULL;
}

void lab_discard(struct lab *lab, const struct setup *setup, const struct setup *kept)
{
	if (setup->folder && setup->folder != kept->folder && setup->folder != lab->original.folder)
		folder_remove(setup->folder);
}
