/* Inside debuginfo/: the reader of DWARF's types, variables and prototypes. Hold debuginfo->lock for every call. */
#pragma once
#include "base/once.h"
#include "debuginfo/catalogue.h"
#include "debuginfo/location.h"
#include "debuginfo/name_index.h"
#include "debuginfo/survey.h"
#include "debuginfo/type_reader.h"
#include "types/language.h"

/* A Dwarf_Die at half the size. */
struct die_place {
	void *addr;
	Dwarf_CU *cu;
};

typedef VEC(struct die_place) place_vec;

/* A survey, with what only libdw can add to it. */
struct outline {
	struct once survey_once; /* It is all that guards `found` and `symbol_keys` until they are made. */
	struct survey found;
	wchar_t *symbol_keys; /* One for each of its symbols, for wmemchr() to search. */
	bool is_read, has_all_names;
	unit_vec imports;
};

/* A variable, or a piece of one, at a fixed place. */
struct placed_variable {
	uint64_t start;
	uint32_t piece_offset, piece_size;
	struct die_place place;
	const struct global *global; /* Made on first use. */
};

struct placed_variables {
	bool is_sorted;
	VEC(struct placed_variable) statics, thread_locals;
};

struct named_place {
	const char *name;
	struct die_place place;
};

struct unit_types {
	struct unit *unit;
	enum type_language language;
	struct table types; /* By the address of their DIE. */
	struct outline outlines[OUTLINE_PART_COUNT];
	struct placed_variables placed[OUTLINE_PART_COUNT];
	unit_vec with_imports;
	bool has_records, has_typedefs;
	struct table symbols; /* Functions and variables that were asked for, by the hash of their symbol's name. */
	VEC(struct named_place) typedefs;
	struct type_list records;
};

struct indexed_record {
	uint64_t name_hash; /* Without its scope. */
	struct die_place place;
};

typedef VEC(struct indexed_record) record_vec;

/* What the units that the index of names lists for one name hold: records of that name, and all their variables. */
struct listed_name {
	uint64_t name_hash;
	record_vec records;
	struct placed_variables placed;
};

/* The type units that were compiled with a unit, which share its line table. */
struct type_units {
	struct line_table_key {
		const Dwarf *file;
		uint64_t offset;
	} key;
	unit_vec units;
};

struct dwarf_types {
	struct debuginfo_types common;
	VEC(struct unit_types *) units;
	struct table prototypes_at, declared_prototypes; /* By their entry, and by their DIE. */
	struct table origins;                            /* Of struct origin. */
	struct table declared;                           /* Globals that a unit only declares. */
	struct table type_units;
	/* Of the whole binary, each on first need. */
	bool has_catalogue, has_index, has_names;
	struct name_index *names;
	struct table listed; /* Of struct listed_name. */
	struct catalogue catalogue;
	record_vec index;
	struct placed_variables placed[OUTLINE_PART_COUNT]; /* The second holds both parts. */
};

struct prototype_entry {
	uint64_t key;
	const struct prototype *prototype;
};

/* What every inlined copy of a function, or of one of its variables, shares. */
struct origin {
	const void *die;
	const char *name;
	const struct type *type, *owner;
	const struct die_place *variables; /* A function's own. */
	size_t variable_count;
};

struct declared_global {
	struct declared_key {
		const void *die;
		uint64_t address;
	} key;
	const struct global *global;
};

static inline struct dwarf_types *dwarf_types_of(struct debuginfo *debuginfo)
{
	return (struct dwarf_types *)debuginfo->types;
}

static inline struct arena *types_arena(struct debuginfo *debuginfo)
{
	return &debuginfo->types->source.arena;
}

static inline struct die_place place_of(const Dwarf_Die *die)
{
	return (struct die_place){die->addr, die->cu};
}

static inline Dwarf_Die die_at(struct die_place place)
{
	return (Dwarf_Die){.addr = place.addr, .cu = place.cu};
}

static inline Dwarf_Die die_in_unit(struct unit *unit, uint64_t offset)
{
	return (Dwarf_Die){.addr = (void *)(unit_state_of(unit)->bytes.bytes + offset), .cu = unit->die.cu};
}

static inline uint64_t offset_in_unit(struct unit *unit, const Dwarf_Die *die)
{
	return (uintptr_t)die->addr - (uintptr_t)unit_state_of(unit)->bytes.bytes;
}

/* The DIE's own attribute, or `fallback`. */
static inline uint64_t die_number(Dwarf_Die *die, unsigned name, uint64_t fallback)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;
	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : fallback;
}

static inline const char *die_name(struct debuginfo *debuginfo, Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(die_inherited(debuginfo, die, DW_AT_name, &attribute));
}

/* outline.c */
NEVER_NULL struct unit_types *unit_types_of(struct unit *unit);
NEVER_NULL const struct outline *unit_outline(struct unit *unit, enum outline_part part);
/* Lets go of the lock while it surveys the unit that holds `address`, so call it before anything else. */
void survey_unit_at(struct debuginfo *debuginfo, link_addr address);
/* Of the whole binary, without function bodies. */
NEVER_NULL const struct catalogue *outer_catalogue(struct debuginfo *debuginfo);
/* The binary's index of names, or NULL. */
struct name_index *names_of(struct debuginfo *debuginfo);
/* Empty where the index cannot spare the pass over the whole binary. The vectors in the copy live on. */
struct listed_name listed_for_name(struct debuginfo *debuginfo, const char *name);
/* The unit, then those that it imports, directly or not. */
const unit_vec *unit_with_imports(struct unit *unit);
/* The unit that the code at `address` was compiled from, which with gcc's LTO is not the one that holds it; or NULL. */
struct unit *source_unit_at(struct debuginfo *debuginfo, link_addr address);
/* Where a DIE's abstract origins and specifications end. */
Dwarf_Die die_first_declaration(struct debuginfo *debuginfo, Dwarf_Die *die);
/* The namespace or record that the DIE was first declared in. */
bool die_parent(struct debuginfo *debuginfo, Dwarf_Die *die, Dwarf_Die *parent);

/* unit_symbols.c */
/* It needs no lock. */
void outline_make_keys(struct outline *outline);
/* The function or variable (`tag`) that the unit or its imports declare for a symbol. */
bool unit_find_symbol(struct unit *unit, const char *symbol, int tag, Dwarf_Die *die);

/* dwarf_types.c */
NEVER_NULL const struct type *type_at_die(struct debuginfo *debuginfo, Dwarf_Die *die);
/* What the DIE's DW_AT_type, which may be inherited, refers to. */
NEVER_NULL const struct type *die_type(struct debuginfo *debuginfo, Dwarf_Die *die);
const char *dwarf_qualified_name(struct type_node *node, bool *is_typedef);
struct type_origin dwarf_type_origin(struct type_node *node);
void dwarf_report_type_damage(struct type_node *node, const char *cause);

static inline struct debuginfo *debuginfo_of(const struct type_node *node)
{
	return ((struct debuginfo_types *)node->source)->debuginfo;
}

static inline Dwarf_Die die_of(const struct type_node *node)
{
	return (Dwarf_Die){.addr = (void *)node->key, .cu = (Dwarf_CU *)node->unit};
}

struct type_entry {
	const void *die;
	const struct type *type;
};

struct symbol_entry {
	uint64_t name_hash;
	struct die_place place;
};

/* dwarf_members.c */
void dwarf_load_parts(struct type_node *node, struct type_parts *parts);

/* raw_storage.c: the member's type, or that of what it stores. `arguments` are its owner's. */
NEVER_NULL const struct type *dwarf_stored_type(const struct type_node *owner, struct type_list arguments,
                                                const struct member *member);

/* dwarf_records.c */
/* With `name`, only those that have it. */
void index_records(struct debuginfo *debuginfo, const struct catalogue *catalogue, const char *name, record_vec *index);
const struct type *dwarf_find_definition(struct type_node *node);
const struct type *dwarf_find_elsewhere(struct type_node *node);
/* The size that its definitions agree on, or 0. It reads no members, so it may be called while they load. */
uint64_t dwarf_defined_size(struct type_node *declaration);
struct type_list dwarf_records_near(struct debuginfo_types *types, link_addr user);
void dwarf_typedefs_near(struct debuginfo_types *types, link_addr user, struct typedef_list *list);
const struct type *dwarf_record_named(struct debuginfo_types *types, const char *name);

/* dwarf_scopes.c */
struct location_context unit_location_context(struct unit *unit);
struct function_variables *dwarf_read_variables(struct debuginfo_types *types, link_addr address);
/* The register that holds all of a parameter at `entry`, or NO_PARAMETER_REGISTER. */
uint8_t parameter_register_at(struct unit *unit, Dwarf_Die *parameter, link_addr entry);

/* dwarf_prototypes.c */
const struct prototype *dwarf_prototype_at(struct debuginfo_types *types, link_addr entry);
const struct prototype *dwarf_prototype_named(struct debuginfo_types *types, link_addr user, const char *symbol);

/* dwarf_globals.c */
void place_listed_variables(struct debuginfo *debuginfo, const struct catalogue *catalogue,
                            struct placed_variables *placed);
const struct global *dwarf_global_at(struct debuginfo_types *types, link_addr user, enum storage storage,
                                     uint64_t address, bool is_in_code);
const struct type *dwarf_global_named(struct debuginfo_types *types, link_addr user, const char *symbol);
