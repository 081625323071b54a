#include "base/list_file.h"

#include "base/compare_text.h"
#include "base/input_file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

char *list_item_trimmed(char *text)
{
	/* Lists that were joined with cat have a mark on later lines too. */
	if (starts_with(text, BYTE_ORDER_MARK))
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
	if (length <= 2 || !strchr("\"'", text[0]) || text[length - 1] != text[0])
		return text;
	text[length - 1] = '\0';
	return text + 1;
}

/* Ends the line in place, whichever of CR, LF and CRLF it ends in, and moves `*rest` past it. */
static char *take_line(char **rest)
{
	char *line = *rest, *end = line + strcspn(line, "\r\n");
	*rest = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
	*end = '\0';
	return line;
}

struct error *list_file_read(const char *path, const char *noun, struct arena *arena, list_items *items)
{
	AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	AUTO_FREE char *text = NULL;
	size_t size;
	if (descriptor < 0)
		return error_system(errno, "%s", path);
	TRY(input_read_to_end(descriptor, path, LIST_FILE_LIMIT, &text, &size));
	if (strlen(text) != size)
		return error_cure(error_new("%s is not a list of %ss: it has NUL bytes", path, noun),
		                  "give a text file, saved as UTF-8 and not UTF-16");
	char *rest = text;
	for (size_t line = 1; *rest; line++) {
		char *item = list_item_trimmed(take_line(&rest));
		if (*item && *item != '#')
			VEC_PUSH(items, (struct list_item){arena_string(arena, unquoted(item)), line});
	}
	return items->count ? NULL : error_cure(error_new("%s lists no %s", path, noun), "put one on each line");
}
