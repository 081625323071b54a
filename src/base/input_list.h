/* The ways to name many recordings at once. */
#pragma once
#include "base/arena.h"
#include "base/notices.h"
#include "base/vec.h"

typedef VEC(const char *) path_list;

/* Appends what `text` names: a path, paths joined by one of `separators`, or "@FILE" for a path on each line of FILE.
 * There, a relative path counts from the current folder or, if nothing is there, from FILE's. A folder stands for the
 * files in and below it, in the order of their names. */
MUST_CHECK struct error *input_list_add(path_list *paths, const char *text, const char *separators,
                                        struct arena *arena);

/* One bad input among several does not stop the rest. Set the first two. */
struct input_skips {
	size_t input_count;
	struct notices *notices;
	size_t count;
};

/* Takes what kept an input from being read, and makes a warning of it. It fails once no input is left. */
MUST_CHECK struct error *input_skip(struct input_skips *skips, struct error *cause);
