/* Expands macros as a preprocessor does, but blind to `#if`: of several definitions the last one holds. */
#pragma once
#include "base/table.h"
#include "source/sources.h"

struct macro {
	uint64_t name_hash;
	const char *definition; /* From its name to the end of its directive. */
	uint32_t size;
	bool is_accessor; /* A function that only returns an expression. Its definition ends with that. */
};

/* `macros` is a table of `struct macro`. `focus` is one of the tokens, or NULL. */
void macros_expand(const struct table *macros, const struct token *first, const struct token *end,
                   const struct token *focus, bool with_accessors, struct statement *statement);
