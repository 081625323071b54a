#include "tune/flag_routes.h"

#include "base/input_file.h"
#include "base/output_file.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>

enum { CACHE_SIZE_LIMIT = 16 << 20 };

static const char compiler_names[] = "?(*-linux-*-|musl-)@(cc|c++|gcc|g++|clang|clang++)?(-+([0-9.]))";

/* It takes its own folder off the PATH, since ccache would otherwise find it again. */
static const char wrapper[] = "#!/bin/sh\n"
			      "# Runs the compiler of this name with the flags of build.env added.\n"
			      "linking=$HOTFIELD_LDFLAGS rest=\n"
			      "for word; do\n"
			      "\tcase $word in -c | -S | -E | -M | -MM | -v) linking= ;; esac\n"
			      "done\n"
			      "set -f\n"
			      "IFS=:\n"
			      "for folder in $PATH; do\n"
			      "\t[ \"$folder\" -ef \"${0%/*}\" ] || rest=$rest${rest:+:}$folder\n"
			      "done\n"
			      "unset IFS\n"
			      "PATH=$rest\n"
			      "exec \"${0##*/}\" \"$@\" $HOTFIELD_CFLAGS $linking\n";

/* NULL where the cache has no such entry. */
static const char *cached_value(struct lab *lab, const char *cache, const char *name)
{
	const char *entry = strstr(cache, arena_format(lab->arena, "\n%s:", name));
	const char *value = entry ? strchr(entry, '=') : NULL;
	return value ? arena_format(lab->arena, "%.*s", (int)strcspn(value + 1, "\r\n"), value + 1) : NULL;
}

static const char *command_for(struct lab *lab, const char *folder)
{
	static const char *const variables[][2] = {{"CMAKE_C_FLAGS", "CFLAGS"},
	                                           {"CMAKE_CXX_FLAGS", "CXXFLAGS"},
	                                           {"CMAKE_EXE_LINKER_FLAGS", "LDFLAGS"},
	                                           {"CMAKE_SHARED_LINKER_FLAGS", "LDFLAGS"}};
	AUTO_FREE char *cache = NULL;
	error_free(input_read(arena_format(lab->arena, "%s%s/CMakeCache.txt", lab->sources, folder), CACHE_SIZE_LIMIT,
	                      &cache, NULL));
	const char *made_in = cache ? cached_value(lab, cache, "CMAKE_CACHEFILE_DIR") : NULL, *command = "cmake";
	/* With a cache that was made elsewhere, CMake would write there. */
	if (!made_in || strcmp(made_in, arena_format(lab->arena, "%s%s", lab->work, folder)) != 0)
		return NULL;
	for (size_t i = 0; i < COUNT_OF(variables); i++) {
		const char *own = cached_value(lab, cache, variables[i][0]);
		AUTO_FREE char *at_home = text_relocated(own ? own : "", lab->work, lab->home);
		AUTO_FREE char *before = *at_home ? shell_quoted(arena_format(lab->arena, "%s ", at_home)) : NULL;
		if (own)
			command = arena_format(lab->arena, "%s -D%s=%s\"$%s\"", command, variables[i][0],
			                       before ? before : "", variables[i][1]);
	}
	AUTO_FREE char *word = shell_quoted(arena_format(lab->arena, ".%s", folder));
	return arena_format(lab->arena, "%s %s", command, word);
}

const char *cmake_flags_command(struct lab *lab, const char *binary)
{
	const char *command = NULL;
	for (char *folder = arena_format(lab->arena, "/%s", binary), *slash;
	     !command && (slash = strrchr(folder, '/'));) {
		*slash = '\0';
		command = command_for(lab, folder);
	}
	/* A project may put its programs among its sources. */
	return command ? command : command_for(lab, "/build");
}

static struct error *write_wrapper(const char *path)
{
	AUTO_OUTPUT struct output_file output = {0};
	TRY(output_open(path, &output));
	fputs(wrapper, output.stream);
	TRY(output_commit(&output));
	return chmod(path, S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH) == 0
	               ? NULL
	               : error_system(errno, "cannot make %s executable", path);
}

struct error *wrappers_write(struct lab *lab, const char *parent)
{
	AUTO_ARENA struct arena arena = {0};
	const char *wrappers = arena_format(lab->arena, "%s/" WRAPPERS_FOLDER, parent);
	if (mkdir(wrappers, ACCESSPERMS) != 0 && errno != EEXIST)
		return error_system(errno, "cannot make %s", wrappers);
	char *rest = arena_string(&arena, getenv("PATH") ? getenv("PATH") : "");
	for (const char *folder; (folder = strsep(&rest, ":"));) {
		AUTO_VEC path_list names = folder_names(folder, &arena);
		VEC_EACH (name, &names)
			if (fnmatch(compiler_names, *name, FNM_EXTMATCH) == 0)
				TRY(write_wrapper(arena_format(&arena, "%s/%s", wrappers, *name)));
	}
	return NULL;
}

struct setting_list settings_routed(struct lab *lab, struct setting_list settings)
{
	if (!lab->wraps_compilers || !settings.count)
		return settings;
	struct setting path = {"PATH", ":", arena_format(lab->arena, "%s/" WRAPPERS_FOLDER, lab->profiles), true};
	struct setting_list routed = settings_with((struct setting_list){0}, path, lab->arena);
	VEC_EACH (setting, &settings) {
		struct setting renamed = {arena_format(lab->arena, "HOTFIELD_%s", setting->name), "", setting->value};
		if (strcmp(setting->name, "CXXFLAGS") != 0)
			routed = settings_with(routed, renamed, lab->arena);
	}
	return routed;
}
