/* Maps a recording that the user named, wherever it comes from. */
#pragma once
#include "base/input_file.h"

/* "-" is standard input. A pipe is first copied to a temporary file without a name, so that its samples can be read
 * more than once, and in parallel, without being held in memory. `name` is for messages. */
MUST_CHECK struct error *spool_map(const char *path, const char *name, struct span *contents);
