/* Writes the chosen setup as files that the user applies. */
#include "base/hash.h"
#include "base/input_file.h"
#include "base/memory_stream.h"
#include "base/output_file.h"
#include "base/path.h"
#include "tune/flag_routes.h"
#include "tune/search.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

static bool make_folders(const char *path)
{
	error_free(make_parent_folders(path, ACCESSPERMS));
	return mkdir(path, ACCESSPERMS) == 0;
}

struct error *results_prepare(struct tuning *tuning, bool *is_new)
{
	const char *out = tuning->request->out;
	*is_new = make_folders(out);
	int failure = *is_new || errno == EEXIST ? 0 : errno;
	AUTO_FREE char *resolved = realpath(arena_format(&tuning->arena, "%s/.", out), NULL);
	if (failure || !resolved || access(resolved, W_OK) != 0)
		return error_cure(error_system(failure ? failure : errno, "cannot write in %s", out),
		                  "name another folder with --out");
	tuning->out = arena_string(&tuning->arena, resolved);
	return NULL;
}

struct error *tuning_write_file(const struct tuning *tuning, const char *name, const char *text, size_t size)
{
	AUTO_FREE char *path = string_format("%s/%s", tuning->out, name), *old = string_format("%s.old", path);
	/* The folder may be one of the user's, where either name is taken by a file that is not ours. */
	for (unsigned number = 2; lstat(old, &(struct stat){0}) == 0; number++) {
		free(old);
		old = string_format("%s.old.%u", path, number);
	}
	if (rename(path, old) != 0 && errno != ENOENT)
		return error_system(errno, "cannot keep %s as %s", path, old);
	AUTO_OUTPUT struct output_file output = {0};
	TRY(output_open(path, &output));
	fwrite(text, 1, size, output.stream);
	return output_commit(&output);
}

/* Builds split their flags at spaces, and no quoting suits them all. So such a folder is named through a link. */
static struct error *plain_name_of_out(struct tuning *tuning, const char **name)
{
	*name = tuning->out;
	if (is_plain_word(*name))
		return NULL;
	const char *home = getenv("HOME"), *links = home && is_plain_word(home)
	                                                    ? arena_format(&tuning->arena, "%s/.cache/hotfield", home)
	                                                    : NULL;
	if (!links) {
		notices_add(tuning->request->notices, NOTICE_WARNING,
		            "a build may split the name %s: move the profiles to a plainer one, and edit build.env",
		            *name);
		return NULL;
	}
	make_folders(links);
	*name = arena_format(&tuning->arena, "%s/tune-%016" PRIx64, links, hash_string(tuning->out));
	return symlink(tuning->out, *name) == 0 || errno == EEXIST ? NULL
	                                                           : error_system(errno, "cannot make %s", *name);
}

static struct error *keep_profiles(struct lab *lab, struct tuning *tuning)
{
	AUTO_VEC path_list profiles = folder_find(lab->profiles, &(struct file_search){0}, lab->arena);
	const char *folder = NULL;
	if (settings_value(tuning->chosen.build, "CFLAGS"))
		tuning->before_build = lab->cmake_command;
	if (lab->wraps_compilers && tuning->chosen.build.count) {
		TRY(wrappers_write(lab, tuning->out));
		TRY(plain_name_of_out(tuning, &folder));
	}
	tuning->chosen.build = settings_routed(lab, tuning->chosen.build);
	VEC_EACH (path, &profiles) {
		bool is_named = false;
		VEC_EACH (setting, &tuning->chosen.build)
			is_named |= strstr(setting->value, *path) != NULL;
		if (!is_named)
			continue;
		AUTO_UNMAP struct span contents = {0};
		TRY(input_map(*path, &contents));
		TRY(tuning_write_file(tuning, basename(*path), contents.size ? (const char *)contents.bytes : "",
		                      contents.size));
		TRY(plain_name_of_out(tuning, &folder));
	}
	struct setting_list settings = {0};
	VEC_EACH (setting, &tuning->chosen.build) {
		AUTO_FREE char *value = text_relocated(setting->value, lab->profiles, folder ? folder : "");
		struct setting moved = *setting;
		moved.value = arena_string(lab->arena, value);
		settings = settings_with(settings, moved, lab->arena);
	}
	tuning->chosen.build = settings;
	return NULL;
}

static struct error *write_settings(const struct tuning *tuning, const char *name, const char *use,
                                    struct setting_list settings)
{
	struct memory_stream written;
	FILE *out = memory_stream_open(&written);
	if (settings.count)
		fprintf(out, "# Source this before you %s the program.%s\n", use,
		        tuning->verdict == VERDICT_FASTER ? "" : " Its gain is not confirmed.");
	else
		fprintf(out, "# Nothing to set when you %s the program.\n", use);
	VEC_EACH (setting, &settings)
		setting_write(out, *setting);
	AUTO_FREE char *text = memory_stream_close(&written);
	return tuning_write_file(tuning, name, text, written.size);
}

static struct error *write_patch(struct lab *lab, const struct tuning *tuning)
{
	AUTO_FREE char *text = NULL;
	/* From the copy, whose lines the edits count: the user may have gone on working. */
	TRY(edits_as_patch(tuning->chosen.edits, lab->sources, &text));
	AUTO_FREE char *at_home = text_relocated(text, lab->work, lab->home);
	return tuning_write_file(tuning, "changes.patch", at_home, strlen(at_home));
}

struct error *results_write(struct lab *lab, struct tuning *tuning)
{
	TRY(keep_profiles(lab, tuning));
	TRY(write_patch(lab, tuning));
	TRY(write_settings(tuning, "build.env", "build", tuning->chosen.build));
	return write_settings(tuning, "run.env", "run", tuning->chosen.run);
}
