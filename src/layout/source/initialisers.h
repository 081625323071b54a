/* Inside the search for a record's initialisers. */
#pragma once
#include "base/compare_text.h"
#include "base/table.h"
#include "layout/source/order_uses.h"

#include <fnmatch.h>

static const char may_initialise[] = "may initialise it by position";

enum role { ROLE_NONE, ROLE_RECORD, ROLE_HOLDER /* A type that holds the record by value. */ };

struct type_word {
	struct token word;
	enum role role;
	bool is_tag;
};

struct macro_body {
	const struct program_file *file;
	const struct token *name, *first;
};

struct finder {
	struct use_search *search;
	const struct program_file *file;
	VEC(struct type_word) words;
	VEC(struct macro_body) macros;
	struct table braces; /* Of the text of those that were looked at. */
	struct table takers; /* Hashes of the names of variables of the type, and of functions that take one. */
	bool is_go;
};

/* A type as the source spells it. */
struct mention {
	enum role role;
	const struct token *first, *end;
};

/* initialisers.c */
/* Or NULL. */
const struct macro_body *macro_named(const struct finder *finder, const struct token *name);

/* unnamed_lists.c */
void learn_taker(struct finder *finder, struct mention mention);
void check_macro_argument(struct finder *finder, struct mention mention);
/* `has_mention` is whether these tokens name the type anywhere. */
void check_unnamed_lists(struct finder *finder, const struct token *first, bool has_mention);

static inline bool is_cxx(const struct finder *finder)
{
	const char *path = finder->file->path;
	return finder->search->record->language == LANGUAGE_CXX
	               ? !ends_with(path, ".c")
	               : fnmatch("*.@(cc|cpp|cxx|c++|C|hh|hpp|hxx)", path, FNM_EXTMATCH) == 0;
}

static inline void hazard(struct finder *finder, const struct token *at, const char *what)
{
	search_add_hazard(finder->search, finder->file, at, what);
}

static inline const struct token *next_comma(const struct token *at, const struct token *end)
{
	while (at != end && at->kind != TOKEN_END && !token_is_any(at, ", ;"))
		at = token_skip(at);
	return at;
}

static inline bool has_positions(const struct token *brace)
{
	return !token_is_any(brace + 1, ". [ { }") && !(token_is_any(brace + 1, "0 NULL") && token_is(brace + 2, "}"));
}
