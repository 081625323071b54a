/* What differs between the languages, and what is known of their libraries' containers. */
#pragma once
#include "types/type.h"

struct language {
	const char *name;
	bool has_scopes;         /* Types lie in namespaces and in each other. */
	bool names_pointers;     /* A pointer type has a name of its own, such as `&mut T`. */
	bool spells_void;        /* A function without parameters is declared with `(void)`. */
	bool has_variants;       /* A struct's members may overlap, as a union's do. */
	bool passes_plain_data;  /* The size and members of a record alone decide whether it goes in registers. */
	bool has_raw_storage;    /* A generic record may keep a value of its argument's type in an array of bytes. */
	bool shares_definitions; /* Code may use a record that only another binary's debug information defines. */
	bool merges_functions; /* Its compiler keeps one of two functions with the same code, and no trace of the other.
	                        */
	bool has_c_expressions; /* Its source reaches members with `->` and `.`, through casts and macros. */
	const char
		*wide_pointer_signs; /* A two-word record whose name starts with one of these goes in two registers. */
	const char *closure_prefix;  /* A function so named takes captures first, which its prototype leaves out. */
	const char *elements_member; /* In any record, a pointer of this name is to an array. */
};

const struct language *language_of_type(const struct type *type);
const struct language *language_facts(enum type_language language);
/* Whether a function's name starts with any language's `closure_prefix`. */
bool language_names_closure(const char *function);

/* What a library's generic record does with its first type argument, where its members' types do not say. */
enum library_role {
	LIBRARY_NONE,
	LIBRARY_RAW_STORAGE,     /* Its bytes hold one. */
	LIBRARY_ELEMENTS,        /* Its untyped pointer is to an array of them. */
	LIBRARY_ELEMENTS_BEFORE, /* The same, but the array ends where it points. */
};

/* By a record's tag. It reads no members, so the readers may call it while they load. */
enum library_role library_role_of(const struct type *record);
