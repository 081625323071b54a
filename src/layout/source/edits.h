/* Changes to source files, as whole lines; applying them, and writing them as a patch. */
#pragma once
#include "base/error.h"

#include <stdbool.h>
#include <stdio.h>

struct source_edit {
	const char *file;
	uint32_t first_line, last_line;
	const char
		*text; /* In place of those lines. Each of its own ends with "\n", which becomes the file's line end. */
};

struct edit_list {
	const struct source_edit *items;
	size_t count;
};

/* Whether any two of the edits, one from each list, change the same line. */
bool edits_collide(struct edit_list some, struct edit_list others);
/* Changes the files, whose names count from `folder`. */
MUST_CHECK struct error *edits_apply(struct edit_list edits, const char *folder);
/* For `patch -p1` in `folder`. The files' own bytes are in it, so it is not safe for a terminal.
 * The caller frees it, after a failure too. */
MUST_CHECK struct error *edits_as_patch(struct edit_list edits, const char *folder, char **patch);
