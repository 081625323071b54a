/* The statements of C and C++ source files, with their macros expanded. Thread-safe. */
#pragma once
#include "base/arena.h"
#include "source/source_tokens.h"

/* Keeps each file that it reads. */
struct sources;

NEVER_NULL struct sources *sources_new(void);
void sources_free(struct sources *sources);

/* How some code was compiled, as far as its debug information tells. */
struct compilation {
	const char *main_file;      /* Or NULL. */
	const char *const *folders; /* Where `#include` may have looked. */
	size_t folder_count;
	uint64_t built_at; /* A file that changed later is not read. See file_changed_at(). */
};

/* A TOKEN_END stands before its first token and after its last. */
struct statement {
	token_vec tokens;
	size_t focus, focus_end; /* The tokens that stand at the column, or that the macro there expands to. */
	struct arena arena;      /* For words that macros paste together. */
};

/* The statement, or the head of the `if` or loop, at a place. False where the file is missing or has changed.
 * Column 0 means the first token of the line. Free `statement` either way, and before `sources`.
 * `with_accessors` also expands the functions that only return an expression. */
bool sources_statement_at(struct sources *sources, const struct compilation *compilation, const char *path,
                          uint32_t line, uint32_t column, bool with_accessors, struct statement *statement);
void statement_free(struct statement *statement);
