/* Inside debuginfo/: the handle, its DWARF units, and what depends on a unit. Hold debuginfo->lock for every call.
 *
 * libdw is given only what it needs to walk DIEs: .debug_info, _types, _abbrev, _str, _line_str and _str_offsets.
 * A .dwo, and each unit of a .dwp, is a Dwarf of its own that libdw does not link to its skeleton. So never ask libdw
 * for an address, range, location list, section offset, file name or line, nor to follow a reference (dwarf_lowpc,
 * dwarf_ranges, dwarf_getlocations, dwarf_decl_file, dwarf_formref_die, dwarf_attr_integrate, dwarf_diename): use the
 * functions here. A DIE's `addr` identifies it across all files. */
#pragma once
#include "base/arena.h"
#include "base/vec.h"
#include "debuginfo/debuginfo.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <pthread.h>

struct debuginfo {
	pthread_mutex_t lock;
	struct arena arena;
	const char *path;
	struct debuginfo_host host;
	struct unit_index *units; /* NULL where the source is BTF. */
	struct span btf, base_btf;
	/* Types, variables and globals keep their state here; debuginfo_free() calls `free_types` if it is set. */
	struct debuginfo_types *types;
	void (*free_types)(struct debuginfo_types *types);
};

/* A compilation, partial or type unit. For split DWARF it is the full unit, not the skeleton. It never moves. */
struct unit {
	struct debuginfo *debuginfo;
	Dwarf_Die die;
	uint16_t version;
	uint8_t address_size, offset_size;
	bool is_split;            /* Before version 5 its location lists then hold GNU's DW_LLE entries. */
	bool is_broken;           /* See unit_report_damage(). */
	link_addr base;           /* What a list's offsets count from until it sets another base. */
	struct unit_types *types; /* For the reader of types, which also frees it. */
};

typedef VEC(struct unit *) unit_vec;

/* The units of the main file in file order, of all three kinds. A dwz file's units are reached through
 * DW_TAG_imported_unit, and split type units through references. */
size_t debuginfo_unit_count(struct debuginfo *debuginfo);
/* These open the unit's .dwo where it has one. NULL where it is broken or that file is missing. */
struct unit *debuginfo_unit(struct debuginfo *debuginfo, size_t index);
struct unit *debuginfo_unit_at(struct debuginfo *debuginfo, link_addr address);
/* The unit of any DIE that these functions led to. */
NEVER_NULL struct unit *die_unit(struct debuginfo *debuginfo, Dwarf_Die *die);
/* The out-of-line DW_TAG_subprogram whose code, .cold parts too, holds the address, and its unit; or NULL. */
struct unit *debuginfo_subprogram_at(struct debuginfo *debuginfo, link_addr address, Dwarf_Die *subprogram);
/* Warns once that the unit is malformed, and leaves it out of the answers above from now on. */
void unit_report_damage(struct unit *unit, const char *cause);

/* Follows a reference of any form, into a dwz file or a type unit too. */
bool attribute_die(struct debuginfo *debuginfo, Dwarf_Attribute *attribute, Dwarf_Die *target);
/* The same for the DIE's own attribute `name`. `target` may be `die`. */
bool die_follow(struct debuginfo *debuginfo, Dwarf_Die *die, unsigned name, Dwarf_Die *target);
/* The attribute from the DIE or, failing that, its abstract origin or specification; NULL where there is none. */
Dwarf_Attribute *die_inherited(struct debuginfo *debuginfo, Dwarf_Die *die, unsigned name, Dwarf_Attribute *result);

/* Entry `index` of the unit's part of .debug_addr: for DW_OP_addrx, DW_OP_GNU_addr_index, DW_LLE_startx_length, ... */
bool unit_indexed_address(struct unit *unit, uint64_t index, uint64_t *value);

typedef VEC(struct link_range) range_vec;
/* Appends the code ranges of a DIE of `unit`, without empty ones and those of code that the linker dropped. */
void die_ranges(struct unit *unit, Dwarf_Die *die, range_vec *ranges);
/* For an attribute of a DIE of `unit` that names a location list (DW_FORM_sec_offset, loclistx, or data4 and data8
 * before version 4): a cursor at its first entry, in .debug_loclists from version 5 and else in .debug_loc.
 * It has failed where there is no such list. */
struct cursor unit_location_list(struct unit *unit, Dwarf_Attribute *attribute);
/* The full path for a DW_AT_decl_file or DW_AT_call_file attribute, or NULL. `attribute` may be NULL. */
const char *attribute_file(struct debuginfo *debuginfo, Dwarf_Attribute *attribute);
