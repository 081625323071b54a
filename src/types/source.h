/* For the readers of DWARF and BTF: how a type is stored, and how the parts that load on first use are asked for. */
#pragma once
#include "base/arena.h"
#include "types/type.h"

#include <pthread.h>

struct base_class {
	const struct type *type;
	int64_t vtable_offset; /* Where the vtable has its distance; 0 unless it is virtual. */
};

struct type_parts {
	struct {
		const struct base_class *items;
		size_t count;
	} bases; /* In the order of their declaration. */
	struct member_list members;
	struct type_list types; /* A record's arguments, or a function's parameters. */
	struct enumerator_list enumerators;
	struct record_traits traits;
	bool is_variadic, is_unprototyped;
};

struct type_names {
	const char *bare, *full;
};

/* Every `struct type` is the start of one of these. */
struct type_node {
	struct type type;
	/* Beside `type`, since nearly every question needs one of them. */
	_Atomic(const struct type *) resolved;
	_Atomic(const struct type_parts *) parts;
	_Atomic(uint64_t) identity;

	struct type_source *source;
	/* Without its scope, or NULL. For a qualifier its keyword, and for a C or C++ pointer its sign. */
	const char *name;
	const void *key, *unit; /* Where the source found it. */
	uint32_t alignment;     /* What its declaration asks for, or 0. */
	bool is_class, is_vector, is_complex;
	struct type_node *naming_typedef; /* For a record without a tag, where its source could not find that later. */
	const struct type_parts *stored_parts;
	enum { NESTING_UNKNOWN, NESTING_ENDS, NESTING_ENDLESS } nesting;

	_Atomic(const struct type_names *) names;
	_Atomic(const struct inner_arrays *) inner_arrays;
	_Atomic(const struct member_list *) virtual_bases;
};

/* The functions are called with `lock` held, so they must not call those of type.h. */
struct type_source {
	pthread_mutex_t *lock;
	struct arena arena;
	void (*load_parts)(struct type_node *node, struct type_parts *parts);
	/* With its scope, or NULL. For a type without a tag it may be a typedef's, and then `*is_typedef` is set. */
	const char *(*qualified_name)(struct type_node *node, bool *is_typedef);
	/* The binary's one definition of a declared record, or NULL. */
	const struct type *(*find_definition)(struct type_node *node);
	/* Another binary's, or NULL. It alone is called without the lock, and may be NULL. */
	const struct type *(*find_elsewhere)(struct type_node *node);
	struct type_origin (*origin)(struct type_node *node);
	void (*report_damage)(struct type_node *node, const char *cause);
};

static inline struct type_node *type_node_of(const struct type *type)
{
	return (struct type_node *)type;
}

/* These are for the source's functions too. */
NEVER_NULL struct type_node *type_node_new(struct type_source *source, enum type_kind kind);
/* Without typedefs and qualifiers; a declaration stays one. */
NEVER_NULL const struct type *type_strip(const struct type *type);
/* Sorts by offset, keeping the order of those that start together, and copies to the source's arena. */
struct member_list type_source_keep_members(struct type_source *source, struct member *members, size_t count);
/* Hold the source's lock for these five. */
NEVER_NULL const struct type_names *type_names_locked(const struct type *type);
NEVER_NULL const struct type_parts *type_parts_locked(const struct type *type);
/* As the source has them, even where they are malformed. */
NEVER_NULL const struct type_parts *type_stored_parts_locked(const struct type *type);
bool type_nests_endlessly_locked(const struct type *type);
uint64_t type_identity_locked(const struct type *type);

NEVER_NULL const struct type_parts *type_parts(const struct type *type);
