#include "fdo/recording_list.h"

#include "base/input_file.h"

#include <ctype.h>
#include <errno.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool exists(const char *path)
{
	return access(path, F_OK) == 0;
}

static char *trimmed(char *text)
{
	/* Lists that were joined with cat have a mark on later lines too. */
	if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
		text += strlen(BYTE_ORDER_MARK);
	while (isspace((uint8_t)*text))
		text++;
	size_t length = strlen(text);
	while (length && isspace((uint8_t)text[length - 1]))
		text[--length] = '\0';
	return text;
}

static char *unquoted(char *text)
{
	size_t length = strlen(text);
	if (length < 2 || !strchr("\"'", text[0]) || text[length - 1] != text[0])
		return text;
	text[length - 1] = '\0';
	return text + 1;
}

/* NULL where there is no such file. */
static const char *find_listed(const char *list, const char *path, struct arena *arena)
{
	if (exists(path))
		return arena_string(arena, path);
	const char *slash = strrchr(list, '/');
	if (!slash || path[0] == '/')
		return NULL;
	const char *beside = arena_format(arena, "%.*s/%s", (int)(slash - list), list, path);
	return exists(beside) ? beside : NULL;
}

/* Ends the line in place, whichever of CR, LF and CRLF it ends in, and moves `*rest` past it. */
static char *take_line(char **rest)
{
	char *line = *rest, *end = line + strcspn(line, "\r\n");
	*rest = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
	*end = '\0';
	return line;
}

static struct error *add_listed(path_list *paths, const char *list, struct arena *arena)
{
	AUTO_FREE char *text = NULL;
	size_t size, before = paths->count;
	TRY(input_read(list, RECORDING_LIST_LIMIT, &text, &size));
	if (strlen(text) != size)
		return error_cure(error_new("%s is not a list of recordings: it has NUL bytes", list),
		                  "save a list as UTF-8, not UTF-16; name a recording itself without '@'");
	char *rest = text;
	for (size_t number = 1; *rest; number++) {
		char *line = trimmed(take_line(&rest));
		if (!*line || *line == '#')
			continue;
		line = unquoted(line);
		const char *path = find_listed(list, line, arena);
		if (!path)
			return error_cure(error_system(errno, "%s, line %zu: cannot open '%s'", list, number, line),
			                  "give one recording's path on each line");
		VEC_PUSH(paths, path);
	}
	if (paths->count == before)
		return error_cure(error_new("%s lists no recording", list), "give one recording's path on each line");
	return NULL;
}

struct error *recording_list_add(path_list *paths, const char *text, struct arena *arena)
{
	if (exists(text)) {
		VEC_PUSH(paths, text);
		return NULL;
	}
	for (char *rest = arena_string(arena, text); rest;) {
		char *part = trimmed(strsep(&rest, ";"));
		if (*part == '@')
			TRY(add_listed(paths, part + 1, arena));
		else if (*part)
			VEC_PUSH(paths, part);
	}
	return NULL;
}
