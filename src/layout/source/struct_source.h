/* A struct's declaration as its source file spells it, cut into items that can be put in another order. Debug
 * information has none of its comments, macros, conditionals, initialisers or functions. All text is untrusted. */
#pragma once
#include "debuginfo/lines.h"
#include "layout/source/program_files.h"

/* One arm of a preprocessor conditional. */
struct source_branch {
	const struct source_branch *outer, *previous; /* `previous` is the arm before it in the same conditional. */
	const char *directive;
};

enum { NO_MEMBER = UINT32_MAX };

struct source_declarator {
	uint32_t member; /* In type_members(), or NO_MEMBER. */
	const char *text;
};

enum item_kind {
	ITEM_DATA,
	ITEM_RIDER, /* It moves with the data before it: a flag's #define, an unnamed bit-field, a disabled member. */
	ITEM_LABEL,
	ITEM_OTHER,
};

struct source_item {
	enum item_kind kind;
	const char *before, *code, *after; /* `before` has its comments and indentation; `after`, its line's comment. */
	const struct source_branch *branch; /* Or NULL. */
	const char *access;
	const struct token *first, *end;
	/* The rest is for ITEM_DATA. */
	const char *specifier; /* What its declarators share; NULL where they cannot be parted. */
	struct {
		const struct source_declarator *items;
		size_t count;
	} declarators;
	struct {
		const uint32_t *items;
		size_t count;
	} needs; /* Earlier data items that define a type or a constant which it names. */
};

/* Indexes in type_members(). The first must be declared after the second. */
struct member_need {
	uint32_t member, needed;
};

struct struct_source {
	const char *keyword, *head; /* Up to the end of `struct`; from there to the end of the brace's line. */
	const char *tail;           /* From the last item to the semicolon. */
	const char *first_access;
	const struct program_file *file;
	const struct token *first, *brace, *last;
	bool is_packed;
	bool has_all_members;   /* Each is in an item, but for the first `macro_members`. */
	uint32_t macro_members; /* It counts bases too; 0 where no macro declares the first members. */
	struct {
		const struct source_item *items;
		size_t count;
	} items;
	struct {
		const struct member_need *items;
		size_t count;
	} needs; /* Of the members that name a type which another defines. */
};

/* NULL where the file is missing, or does not declare the record any more. It lives as long as `files`. */
const struct struct_source *struct_source_find(struct program_files *files, const struct type *record,
                                               struct arena *arena);

/* source_items.c: sets the items, and what follows from them, for the body that `brace` opens. */
void struct_source_cut(struct struct_source *source, const struct type *record, const struct token *brace,
                       struct arena *arena);

static inline const char *source_between(struct arena *arena, const char *start, const char *end)
{
	return arena_format(arena, "%.*s", (int)(end - start), start);
}
