/* Opens a recording that the user named, wherever it comes from. */
#pragma once
#include "base/input_file.h"
#include "perfdata/window.h"

/* "-" is standard input. A pipe is first copied to a temporary file without a name, so that its samples can be read
 * more than once, and in parallel, without being held in memory. `name` is for messages.
 * The caller closes the descriptor. */
MUST_CHECK struct error *spool_open(const char *path, const char *name, struct file_part *contents);
/* The same for a regular file alone. */
MUST_CHECK struct error *spool_open_regular(const char *path, struct file_part *contents);
