/* The source files of a program, found by walking its project's folder. That also finds the tests and tools that use a
 * struct without being in the sampled binary. */
#pragma once
#include "base/arena.h"
#include "base/intern.h"
#include "source/source_tokens.h"
#include "types/type.h"

/* Its text and tokens live as long as the `program_files`. */
struct program_file {
	const char *path;
	struct source_file source;
	const char *includes; /* The last parts of the names that it includes, each between slashes; NULL until read. */
	bool is_read;
};

typedef VEC(const struct program_file *) file_list;

/* Reads each file once. Zero-initialise it. */
struct program_files {
	struct interner paths;
	VEC(struct program_file *) files; /* By the path's id. */
	VEC(const char *) roots;          /* The folders that have been walked. */
	size_t entries_seen;
	struct arena arena;
};

/* It has no tokens where it cannot be read. */
const struct program_file *program_file_at(struct program_files *files, const char *path);
/* Lists the sources of the project that this file belongs to. False where there are too many. */
bool program_files_add_project(struct program_files *files, const char *path);
/* The file itself, and those that include it, however indirectly. The caller frees the items. */
file_list program_files_including(struct program_files *files, const char *path);
/* Those whose names end so, and that have this word. The caller frees the items. */
file_list program_files_with(struct program_files *files, const char *suffix, const char *word);
void program_files_free(struct program_files *files);
