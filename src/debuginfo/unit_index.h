/* Shared by the files that implement units.h and lines.h. */
#pragma once
#include "base/table.h"
#include "debuginfo/die_reader.h"
#include "debuginfo/dwarf_file.h"
#include "debuginfo/lines.h"
#include "debuginfo/unit_origin.h"
#include "debuginfo/units.h"

struct subprogram_range {
	struct link_range range;
	Dwarf_Die die;
};

struct unit_state {
	struct unit unit;
	struct dwarf_file *file;
	struct span bytes, abbreviation_bytes;     /* The second runs on to the end of its section. */
	const struct abbreviations *abbreviations; /* Read on first use. */
	bool is_prepared;                          /* Its own DIE has been read. */
	bool has_ranges;                           /* It is in the index of addresses. */
	uint64_t address_base, ranges_base, locations_base;
	/* A skeleton and its split unit point to each other. Without its .dwo a skeleton's `full` is NULL; in any
	 * other unit of the main file it is the unit itself. */
	struct unit_state *skeleton, *full;
	bool is_resolved; /* `full` has been looked for. */
	enum { INDEXED_NOTHING, INDEXED_OUTER, INDEXED_ALL } indexed;
	VEC(struct subprogram_range) subprograms;
	struct line_table *lines;
};

struct unit_range {
	struct link_range range;
	struct unit_state *unit;
};

struct unit_index {
	struct dwarf_file *main, *shared;
	struct link_range code; /* Ranges that start outside it are of code that the linker dropped. */
	VEC(struct unit_state *) in_order;
	bool has_ranges;
	VEC(struct unit_range) ranges;
	struct table units;            /* By Dwarf_CU. */
	struct table files;            /* By Dwarf. */
	VEC(struct elf_file *) opened; /* Companions. */
	const struct found_companion *found;
	bool has_sought_package;
	struct elf_file *package;
	struct table abbreviations;  /* By their bytes, since dwz has many units share them. */
	struct table packaged_types; /* By signature. */
	struct table inlining;       /* By the address of a subprogram's DIE. */
};

struct packaged_type {
	uint64_t signature;
	Dwarf_Die die; /* Its `addr` is NULL where the package lacks it. */
};

struct abbreviations_entry {
	struct abbreviations_key {
		const uint8_t *bytes;
		struct die_format format;
	} __attribute__((packed)) key;
	struct abbreviations *table;
};

struct inlining_entry {
	const void *die;
	struct inlining *inlining;
};

static inline struct unit_state *unit_state_of(struct unit *unit)
{
	return (struct unit_state *)unit;
}

static inline struct die_format unit_format(const struct unit *unit)
{
	return (struct die_format){unit->address_size, unit->offset_size,
	                           unit->version == 2 ? unit->address_size : unit->offset_size};
}

/* units.c */
/* Reads the unit's own DIE, unless that has been done. */
struct unit_state *unit_prepared(struct unit_state *unit);
/* The unit itself, or a skeleton's split unit. NULL where that is missing or broken, and for NULL. */
struct unit *unit_in_full(struct unit_state *unit);
/* Starts a copy of `settings` that lives as long as the handle. */
MUST_CHECK struct error *debuginfo_add_file(struct debuginfo *debuginfo, const struct dwarf_file *settings,
                                            struct dwarf_file **file);
/* The unit of the main file, so the skeleton of a split one, or NULL. */
struct unit_state *debuginfo_main_unit_at(struct debuginfo *debuginfo, link_addr address);

/* companions.c */
void debuginfo_attach_shared_file(struct debuginfo *debuginfo);
/* The split unit, or NULL with a notice. */
struct unit_state *unit_open_split(struct unit_state *skeleton, const char *name);
bool package_find_type(struct debuginfo *debuginfo, uint64_t signature, Dwarf_Die *type);

/* attributes.c */
/* The number that the attribute holds, whether an address, an index or an offset. `attribute` may be NULL. */
bool attribute_raw(const struct unit_state *unit, const Dwarf_Attribute *attribute, uint64_t *value);
bool die_address(struct unit *unit, Dwarf_Die *die, unsigned name, uint64_t *address);
/* The DIE's own attribute, or NULL. */
const char *die_own_string(Dwarf_Die *die, unsigned name);

/* subprograms.c */
NEVER_NULL const struct abbreviations *unit_abbreviations(struct unit_state *unit);
/* Calls `visit` for each DIE below `root`, parents first, with a depth of 0 for its children; what `visit` returns
 * tells whether to go below that DIE. Takes linear time. Reports damage to the unit, and then returns false. */
bool die_walk(struct unit *unit, Dwarf_Die *root, bool (*visit)(void *context, Dwarf_Die *die, unsigned depth),
              void *context);

/* line_table.c */
struct source_line unit_line_at(struct unit_state *unit, link_addr address);
const char *unit_file_name(struct unit_state *unit, uint64_t index);
/* All but the language. */
struct unit_sources unit_sources(struct unit_state *unit);
void line_table_free(struct line_table *table);
