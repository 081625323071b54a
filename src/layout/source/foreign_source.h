/* Inside layout/source/: declarations in Rust and Go. Their compilers do not say where a struct is declared. */
#pragma once
#include "layout/source/struct_source.h"

/* Like source_file_read(), for a file in either language. */
struct source_file foreign_file_read(const char *path);
/* The one declaration in the listed files that has the record's name and fields; or NULL. */
const struct struct_source *foreign_source_find(struct program_files *files, const struct type *record,
                                                struct arena *arena);
/* Its name alone, without its package and arguments. */
struct token foreign_name(const struct type *record);

static inline bool is_foreign(const struct type *type)
{
	return type->language == LANGUAGE_RUST || type->language == LANGUAGE_GO;
}
