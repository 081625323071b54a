/* Writing a file so that whatever was at its path stays whole until the new contents are complete. */
#pragma once
#include "base/error.h"
#include "base/own_files.h"

#include <stdio.h>

struct output_file {
	FILE *stream;
	char *path;
	char *scratch_path; /* NULL when writing straight to standard output, a pipe or a device. */
};

/* `AUTO_OUTPUT struct output_file out = {0};` discards what was not committed at the end of its scope. */
#define AUTO_OUTPUT CLEANUP(output_discard)

/* "-" is standard output. It refuses to replace a recording or a saved profile. */
MUST_CHECK struct error *output_open(const char *path, struct output_file *output);
/* The same, for a file of that kind, which may replace another. */
MUST_CHECK struct error *output_open_replacing(const char *path, enum file_kind kind, struct output_file *output);
/* Reports any write error so far, and leaves the old file in place: lets several outputs succeed or fail together. */
MUST_CHECK struct error *output_flush(struct output_file *output);
MUST_CHECK struct error *output_commit(struct output_file *output);
void output_discard(struct output_file *output);
