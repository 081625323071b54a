/* The text of source lines, from the files that debug information names. Each file is read once. */
#pragma once
#include "base/intern.h"
#include "base/vec.h"
#include "debuginfo/lines.h"

/* Zero-initialise it. */
struct source_texts {
	struct interner paths;
	VEC(struct source_file) files; /* By path id. */
};

#define AUTO_SOURCE_TEXTS CLEANUP(source_texts_free)

/* The same without its indentation. */
const char *source_text_trimmed(struct source_texts *texts, struct source_line line);
void source_texts_free(struct source_texts *texts);
