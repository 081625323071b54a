/* The other files that a binary's DWARF lives in: dwz's shared file, .dwo files and the .dwp package. */
#include "debuginfo/companions.h"

#include "base/lock.h"
#include "debuginfo/unit_index.h"

#include <errno.h>

/* Tries each place that the host offers until `accept` takes the file there, which then stays open. `*refusal` gets
 * what was wrong with the first file that exists. */
static struct elf_file *find_companion(struct debuginfo *debuginfo, const struct companion *companion,
                                       struct error *(*accept)(struct debuginfo *, struct elf_file *, void *context),
                                       void *context, struct error **refusal)
{
	for (unsigned attempt = 0; debuginfo->host.companion_path; attempt++) {
		AUTO_FREE char *path = debuginfo->host.companion_path(debuginfo->host.context, companion, attempt);
		struct elf_file *file;
		if (!path)
			break;
		struct error *error = elf_file_open(path, &file);
		if (!error) {
			VEC_PUSH(&debuginfo->units->opened, file);
			error = accept(debuginfo, file, context);
		}
		if (!error) {
			struct found_companion found = {*companion, file->path, debuginfo->units->found};
			debuginfo->units->found = arena_copy(&debuginfo->arena, &found, 1, sizeof(found));
			return file;
		}
		if (!*refusal && error->errnum != ENOENT && error->errnum != ENOTDIR)
			*refusal = error;
		else
			error_free(error);
	}
	return NULL;
}

/* DWARF 5's .debug_sup, in both files. */
static void read_supplement_link(struct span section, struct companion *link)
{
	struct cursor cursor = cursor_of(section);
	cursor_take(&cursor, 3); /* The version, and which of the two files this is. */
	link->name = cursor_string(&cursor);
	struct cursor checksum = cursor_slice(&cursor, cursor_uleb(&cursor));
	link->build_id = build_id_from(checksum.at, cursor_left(&checksum));
}

static struct error *accept_shared(struct debuginfo *debuginfo, struct elf_file *file, void *context)
{
	const struct companion *wanted = context;
	struct companion own = {.build_id = file->build_id};
	if (!own.build_id.size)
		read_supplement_link(elf_section_bytes(file, ".debug_sup"), &own);
	if (wanted->build_id.size && !build_id_matches(&wanted->build_id, &own.build_id))
		return error_new("%s has build id %s, not %s", file->path, build_id_text(&own.build_id).hex,
		                 build_id_text(&wanted->build_id).hex);
	TRY(debuginfo_add_file(debuginfo, &(struct dwarf_file){.elf = file}, &debuginfo->units->shared));
	dwarf_setalt(debuginfo->units->main->dwarf, debuginfo->units->shared->dwarf);
	return NULL;
}

void debuginfo_attach_shared_file(struct debuginfo *debuginfo)
{
	struct elf_file *main = debuginfo->units->main->elf;
	struct cursor link = cursor_of(elf_section_bytes(main, ".gnu_debugaltlink"));
	struct companion wanted = {COMPANION_SHARED, cursor_string(&link)};
	wanted.build_id = build_id_from(link.at, cursor_left(&link));
	if (!wanted.name[0])
		read_supplement_link(elf_section_bytes(main, ".debug_sup"), &wanted);
	struct error *refusal = NULL;
	if (wanted.name[0] && !find_companion(debuginfo, &wanted, accept_shared, &wanted, &refusal))
		notices_add(debuginfo->host.notices, NOTICE_WARNING,
		            "%s: part of its DWARF is in %s, which %s%s; install the package that holds that file",
		            main->path, wanted.name, refusal ? "cannot be used: " : "was not found",
		            refusal ? refusal->message : "");
	error_free(refusal);
}

static struct error *accept_package(__attribute__((unused)) struct debuginfo *debuginfo, struct elf_file *file,
                                    __attribute__((unused)) void *context)
{
	return elf_section_named(file, ".debug_cu_index") ? NULL : error_new("%s: has no .debug_cu_index", file->path);
}

static struct elf_file *package_of(struct debuginfo *debuginfo)
{
	struct unit_index *index = debuginfo->units;
	if (!index->has_sought_package) {
		struct error *refusal = NULL;
		index->has_sought_package = true;
		index->package = find_companion(debuginfo, &(struct companion){COMPANION_PACKAGE}, accept_package, NULL,
		                                &refusal);
		notices_add_error(debuginfo->host.notices, NOTICE_WARNING, refusal);
	}
	return index->package;
}

/* DEBUG_SECTION_COUNT for a column that is of no use here. */
static enum debug_section section_of_column(uint32_t column, bool is_version_5)
{
	switch (column) {
	case DW_SECT_INFO:
		return DEBUG_INFO;
	case 2: /* Reserved since version 5. */
		return DEBUG_TYPES;
	case DW_SECT_ABBREV:
		return DEBUG_ABBREV;
	case DW_SECT_LINE:
		return DEBUG_LINE;
	case DW_SECT_LOCLISTS:
		return is_version_5 ? DEBUG_LOCLISTS : DEBUG_LOC;
	case DW_SECT_STR_OFFSETS:
		return DEBUG_STR_OFFSETS;
	case DW_SECT_RNGLISTS:
		return is_version_5 ? DEBUG_RNGLISTS : DEBUG_SECTION_COUNT;
	default:
		return DEBUG_SECTION_COUNT;
	}
}

static uint64_t array_item(struct cursor array, uint64_t index, size_t size)
{
	cursor_array(&array, index, size);
	return cursor_unsigned(&array, size);
}

/* Looks `id` up in a package's index: DWARF 5, section 7.3.5.3. */
static bool find_shares(struct span index, uint64_t id, struct section_share shares[DEBUG_SECTION_COUNT])
{
	struct cursor cursor = cursor_of(index);
	bool is_version_5 = cursor_u32(&cursor) == 5;
	uint64_t column_count = cursor_u32(&cursor), unit_count = cursor_u32(&cursor), slot_count = cursor_u32(&cursor);
	if (column_count > 2 * (uint64_t)DEBUG_SECTION_COUNT)
		return false;
	struct cursor ids = cursor_slice(&cursor, slot_count * 8), rows = cursor_slice(&cursor, slot_count * 4);
	struct cursor columns = cursor_slice(&cursor, column_count * 4);
	struct cursor offsets = cursor_slice(&cursor, unit_count * column_count * 4);
	struct cursor sizes = cursor_slice(&cursor, unit_count * column_count * 4);
	uint64_t mask = slot_count - 1, slot = id & mask, row = 0;
	for (uint64_t probes = 0; !cursor.failed && !row && probes < slot_count; probes++) {
		if (!array_item(rows, slot, 4))
			return false;
		row = array_item(ids, slot, 8) == id ? array_item(rows, slot, 4) : 0;
		slot = (slot + (id >> 32 | 1)) & mask;
	}
	for (uint64_t i = 0; row && i < column_count; i++) {
		enum debug_section section = section_of_column(cursor_u32(&columns), is_version_5);
		uint64_t cell = (row - 1) * column_count + i;
		if (section < DEBUG_SECTION_COUNT)
			shares[section] = (struct section_share){(uint32_t)array_item(offsets, cell, 4),
			                                         (uint32_t)array_item(sizes, cell, 4)};
	}
	return row != 0;
}

static Dwarf_CU *next_unit(struct dwarf_file *file, Dwarf_CU *unit)
{
	Dwarf_Off next;
	size_t header_size;
	uint64_t signature;
	Dwarf_Die first;
	if (unit || file->sections[DEBUG_INFO].size)
		return dwarf_get_units(file->dwarf, unit, &unit, NULL, NULL, NULL, NULL) == 0 ? unit : NULL;
	/* libdw does not go on to .debug_types where .debug_info has no unit. */
	if (dwarf_next_unit(file->dwarf, 0, &next, &header_size, NULL, NULL, NULL, NULL, &signature, NULL) != 0)
		return NULL;
	return dwarf_offdie_types(file->dwarf, header_size, &first) ? first.cu : NULL;
}

/* The unit with this id, and in `*type`, which may be NULL, the DIE that a type unit describes. */
static Dwarf_CU *find_unit(struct dwarf_file *file, uint64_t id, Dwarf_Die *type)
{
	for (Dwarf_CU *unit = NULL; (unit = next_unit(file, unit));) {
		uint64_t found;
		uint8_t kind;
		if (dwarf_cu_info(unit, NULL, &kind, NULL, NULL, &found, NULL, NULL) != 0 || found != id)
			continue;
		/* Asked of any other unit, libdw would search the disk for its skeleton or split unit. */
		bool is_type_unit = kind == DW_UT_type || kind == DW_UT_split_type;
		if (!type || (is_type_unit && dwarf_cu_info(unit, NULL, NULL, NULL, type, NULL, NULL, NULL) == 0))
			return unit;
	}
	return NULL;
}

static Dwarf_CU *open_packaged_unit(struct debuginfo *debuginfo, const char *index_name, uint64_t id, Dwarf_Die *type)
{
	struct dwarf_file settings = {.elf = package_of(debuginfo), .is_split = true, .is_package = true}, *file = NULL;
	if (!find_shares(elf_section_bytes(settings.elf, index_name), id, settings.shares))
		return NULL;
	notices_add_error(debuginfo->host.notices, NOTICE_WARNING, debuginfo_add_file(debuginfo, &settings, &file));
	return file ? find_unit(file, id, type) : NULL;
}

bool package_find_type(struct debuginfo *debuginfo, uint64_t signature, Dwarf_Die *type)
{
	bool is_new;
	struct packaged_type *entry = table_add(&debuginfo->units->packaged_types, &signature, &is_new);
	if (is_new)
		open_packaged_unit(debuginfo, ".debug_tu_index", signature, &entry->die);
	if (entry->die.addr)
		*type = entry->die;
	return entry->die.addr != NULL;
}

struct split_search {
	uint64_t id;
	Dwarf_CU *found;
};

static struct error *accept_split(struct debuginfo *debuginfo, struct elf_file *elf, void *context)
{
	struct split_search *search = context;
	struct dwarf_file *file;
	TRY(debuginfo_add_file(debuginfo, &(struct dwarf_file){.elf = elf, .is_split = true}, &file));
	search->found = find_unit(file, search->id, NULL);
	return search->found ? NULL : error_new("%s is from another build", elf->path);
}

struct unit_state *unit_open_split(struct unit_state *skeleton, const char *name)
{
	struct debuginfo *debuginfo = skeleton->unit.debuginfo;
	struct companion wanted = {COMPANION_SPLIT, name, die_own_string(&skeleton->unit.die, DW_AT_comp_dir)};
	struct split_search search = {0};
	struct error *refusal = NULL;
	dwarf_cu_info(skeleton->unit.die.cu, NULL, NULL, NULL, NULL, &search.id, NULL, NULL);
	search.found = open_packaged_unit(debuginfo, ".debug_cu_index", search.id, NULL);
	/* The text names no .dwo unless one was refused, so that thousands of missing ones make one notice. */
	if (!search.found && !find_companion(debuginfo, &wanted, accept_split, &search, &refusal))
		notices_add(debuginfo->host.notices, NOTICE_WARNING,
		            "%s was built with -gsplit-dwarf, and %s; put its .dwo files back where the build left "
		            "them, or its .dwp beside it",
		            debuginfo->path, refusal ? refusal->message : "some .dwo files were not found");
	error_free(refusal);
	if (!search.found)
		return NULL;
	struct unit_state *split = unit_state_of(die_unit(debuginfo, &(Dwarf_Die){.cu = search.found}));
	split->skeleton = skeleton;
	split->unit.base = skeleton->unit.base;
	return split;
}

const struct found_companion *debuginfo_find_companions(struct debuginfo *debuginfo)
{
	HOLD_LOCK(&debuginfo->lock);
	for (size_t index = 0; debuginfo->units && index < debuginfo_unit_count(debuginfo); index++)
		debuginfo_unit(debuginfo, index);
	return debuginfo->units ? debuginfo->units->found : NULL;
}
