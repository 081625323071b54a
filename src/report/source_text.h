/* The text of source lines, from the files that debug information names. Each file is read once. */
#pragma once
#include "base/intern.h"
#include "base/vec.h"
#include "debuginfo/lines.h"
#include "query/selection.h"

/* Set `selected`, whose notices hear of a file that is newer than its recordings, and zero the rest. */
struct source_texts {
	const struct selected *selected;
	bool has_noted_change;
	struct interner paths;
	VEC(struct source_file) files; /* By path id. */
};

#define AUTO_SOURCE_TEXTS CLEANUP(source_texts_free)

/* Untrusted text, without indentation or line end; NULL where the file or the line is missing. */
const char *source_text_trimmed(struct source_texts *texts, struct source_line line);
void source_texts_free(struct source_texts *texts);
