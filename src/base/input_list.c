#include "base/input_list.h"

#include "base/list_file.h"
#include "base/own_files.h"

#include <errno.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

static bool exists(const char *path)
{
	return access(path, F_OK) == 0;
}

/* As `perf record --threads` writes it: the header in "data", and the samples in "data.0" and so on. */
static bool is_one_recording(const char *folder)
{
	AUTO_FREE char *header = string_format("%s/data", folder), *samples = string_format("%s/data.0", folder);
	AUTO_FREE char *kernel_copy = string_format("%s/kcore_dir", folder);
	return file_kind_of(header) == FILE_RECORDING &&
	       (exists(kernel_copy) || (exists(samples) && file_kind_of(samples) != FILE_RECORDING));
}

/* hotfield, rsync and others give a file such a name until it is whole. */
static bool is_unfinished_or_hidden(const char *name)
{
	const char *suffix = strrchr(name, '.');
	return name[0] == '.' || (suffix && strcmp(suffix, ".part") == 0);
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strverscmp((*a)->fts_name, (*b)->fts_name);
}

/* What cannot be read is listed too, so that its reader says why. */
static struct error *add_folder(path_list *paths, const char *folder, struct arena *arena)
{
	size_t known = paths->count;
	FTS *walk = fts_open((char *[]){arena_string(arena, folder), NULL}, FTS_LOGICAL, by_name);
	if (!walk)
		return error_system(errno, "%s", folder);
	for (FTSENT *entry; (entry = fts_read(walk));) {
		bool is_hidden = entry->fts_level > FTS_ROOTLEVEL && is_unfinished_or_hidden(entry->fts_name);
		/* The default is a device, a socket or a pipe, which may never answer. */
		if (entry->fts_info == FTS_DP || entry->fts_info == FTS_DC || entry->fts_info == FTS_DEFAULT ||
		    (entry->fts_info == FTS_D && !is_hidden && !is_one_recording(entry->fts_path)))
			continue;
		fts_set(walk, entry, FTS_SKIP);
		if (!is_hidden)
			VEC_PUSH(paths, arena_string(arena, entry->fts_path));
	}
	int cause = errno;
	fts_close(walk);
	if (cause)
		return error_system(cause, "%s", folder);
	return paths->count > known ? NULL
	                            : error_cure(error_new("%s: is a directory without recordings", folder),
	                                         "name a recording, or a folder that holds some");
}

static struct error *add_path(path_list *paths, const char *path, struct arena *arena)
{
	struct stat status;
	if (strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
		return add_folder(paths, path, arena);
	VEC_PUSH(paths, path);
	return NULL;
}

/* NULL where there is no such file. */
static const char *find_listed(const char *list, const char *path, struct arena *arena)
{
	if (exists(path))
		return path;
	const char *slash = strrchr(list, '/');
	if (!slash || path[0] == '/')
		return NULL;
	const char *beside = arena_format(arena, "%.*s/%s", (int)(slash - list), list, path);
	return exists(beside) ? beside : NULL;
}

/* Where none of its lines names a file, it is some other text. */
static struct error *add_listed(path_list *paths, const char *list, struct arena *arena)
{
	AUTO_VEC list_items items = {0};
	bool names_file = false;
	TRY(list_file_read(list, "recording", arena, &items));
	VEC_EACH (item, &items) {
		const char *path = find_listed(list, item->text, arena);
		names_file |= path != NULL;
		TRY(add_path(paths, path ? path : item->text, arena));
	}
	return names_file ? NULL
	                  : error_cure(error_system(errno, "%s, line %zu: cannot open '%s'", list, items.items->line,
	                                            items.items->text),
	                               "give one recording's path on each line");
}

struct error *input_list_add(path_list *paths, const char *text, const char *separators, struct arena *arena)
{
	if (exists(text) || (!*separators && *text != '@'))
		return add_path(paths, text, arena);
	if (!*separators)
		return add_listed(paths, text + 1, arena);
	for (char *rest = arena_string(arena, text); rest;) {
		char *part = list_item_trimmed(strsep(&rest, separators));
		if (*part)
			TRY(input_list_add(paths, part, "", arena));
	}
	return NULL;
}

struct error *input_skip(struct input_skips *skips, struct error *cause)
{
	if (!cause || skips->input_count == 1)
		return cause;
	notices_add(skips->notices, NOTICE_PARTIAL, "%s; it is skipped", cause->message);
	error_free(cause);
	return ++skips->count < skips->input_count
	               ? NULL
	               : error_cure(error_new("none of the %zu inputs can be read", skips->input_count),
	                            "name recordings, a folder of them, or @FILE with one on each line");
}
