/* A list that someone has typed, saved or piped in: one item on each line. */
#pragma once
#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

enum { LIST_FILE_LIMIT = 64 << 20 };

struct list_item {
	const char *text;
	size_t line;
};

typedef VEC(struct list_item) list_items;

/* Skips blank lines, lines that start with '#', and the space or quotes around an item. A list without items is an
 * error, whose message calls an item a `noun`. */
MUST_CHECK struct error *list_file_read(const char *path, const char *noun, struct arena *arena, list_items *items);
/* Without the space around it, in place. */
char *list_item_trimmed(char *text);
