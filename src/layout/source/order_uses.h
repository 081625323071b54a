/* The places in a program's sources that rely on the order of a record's members. They are found from tokens, without
 * a compiler, so what cannot be told for sure is a hazard. */
#pragma once
#include "layout/source/struct_source.h"

/* With its member's name, if it has one. */
struct listed_value {
	const struct token *first, *end;
	uint32_t member; /* NO_MEMBER for a base class in a constructor's list. */
	bool is_named;
};

struct value_list {
	const struct program_file *file;
	bool is_constructor; /* Else it is an initialiser in braces. */
	bool takes_names;    /* Names can be added in any order, as in C and Go. Else the values must move. */
	struct {
		const struct listed_value *items;
		size_t count;
	} values; /* At least one. */
};

/* Code that may rely on the order, and that cannot be rewritten. */
struct order_hazard {
	struct source_line line;
	const char *what; /* A verb phrase. */
};

struct order_uses {
	VEC(struct value_list) lists;
	VEC(struct order_hazard) hazards;
	VEC(struct member_need) needs;
};

#define AUTO_ORDER_USES CLEANUP(order_uses_free)

/* Without a `source` it finds only the needs that the members' types show. */
struct order_uses order_uses_find(struct program_files *files, const struct type *record,
                                  const struct struct_source *source, struct arena *arena);
void order_uses_free(struct order_uses *uses);

/* The rest is for the files that find them. */
struct use_search {
	struct program_files *files;
	const struct type *record;
	const struct struct_source *source;
	struct arena *arena;
	file_list users; /* The files that can see the declaration. */
	struct order_uses uses;
};

void search_add_hazard(struct use_search *search, const struct program_file *file, const struct token *at,
                       const char *what);
/* NO_MEMBER where the token names none. */
uint32_t search_member_named(const struct use_search *search, const struct token *name);
/* initialisers.c */
void find_initialisers(struct use_search *search);
/* lifetimes.c */
void find_constructors(struct use_search *search);
/* After find_constructors(). */
void find_lifetime_needs(struct use_search *search);
/* Whether running the code may do more than give a value. */
bool code_has_effects(const struct token *first, const struct token *end);
/* The `(` of the constructor that the item declares, or NULL. */
const struct token *constructor_in(const struct source_item *item, const struct type *record);
