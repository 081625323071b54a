#include "fdo/recording_list.h"

#include "base/list_file.h"

#include <errno.h>
#include <stdbool.h>
#include <unistd.h>

static bool exists(const char *path)
{
	return access(path, F_OK) == 0;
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

static struct error *add_listed(path_list *paths, const char *list, struct arena *arena)
{
	AUTO_VEC list_items items = {0};
	TRY(list_file_read(list, "recording", arena, &items));
	VEC_EACH (item, &items) {
		const char *path = find_listed(list, item->text, arena);
		if (!path)
			return error_cure(
				error_system(errno, "%s, line %zu: cannot open '%s'", list, item->line, item->text),
				"give one recording's path on each line");
		VEC_PUSH(paths, path);
	}
	return NULL;
}

struct error *recording_list_add(path_list *paths, const char *text, const char *separators, struct arena *arena)
{
	if (exists(text)) {
		VEC_PUSH(paths, text);
		return NULL;
	}
	for (char *rest = arena_string(arena, text); rest;) {
		char *part = list_item_trimmed(strsep(&rest, separators));
		if (*part == '@')
			TRY(add_listed(paths, part + 1, arena));
		else if (*part)
			VEC_PUSH(paths, part);
	}
	return NULL;
}
