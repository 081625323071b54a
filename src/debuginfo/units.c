/* The handle, and finding units. */
#include "debuginfo/location.h"
#include "debuginfo/unit_index.h"

#include <inttypes.h>
#include <sys/param.h>

struct unit_entry {
	Dwarf_CU *key;
	struct unit_state *unit;
};

struct file_entry {
	Dwarf *key;
	struct dwarf_file *file;
};

static struct debuginfo *debuginfo_new(const char *path, const struct debuginfo_host *host)
{
	struct debuginfo *debuginfo = memory_zeroed(1, sizeof(*debuginfo));
	pthread_mutex_init(&debuginfo->lock, NULL);
	debuginfo->path = arena_string(&debuginfo->arena, path);
	debuginfo->host = *host;
	return debuginfo;
}

struct debuginfo *debuginfo_from_btf(const char *path, struct span btf, struct span base_btf,
                                     const struct debuginfo_host *host)
{
	struct debuginfo *debuginfo = debuginfo_new(path, host);
	debuginfo->btf = btf;
	debuginfo->base_btf = base_btf;
	return debuginfo;
}

bool debuginfo_is_btf(const struct debuginfo *debuginfo)
{
	return !debuginfo->units;
}

struct error *debuginfo_add_file(struct debuginfo *debuginfo, const struct dwarf_file *settings,
                                 struct dwarf_file **file)
{
	struct dwarf_file *added = arena_copy(&debuginfo->arena, settings, 1, sizeof(*settings));
	added->host = &debuginfo->host;
	struct error *error = dwarf_file_start(added);
	if (error) {
		dwarf_file_close(added);
		return error;
	}
	((struct file_entry *)table_add(&debuginfo->units->files, &added->dwarf, NULL))->file = added;
	*file = added;
	return NULL;
}

static void find_bytes(struct unit_state *state)
{
	const struct span *sections = state->file->sections;
	Dwarf_Die *die = &state->unit.die;
	bool is_in_types = (uintptr_t)die->addr - (uintptr_t)sections[DEBUG_TYPES].bytes < sections[DEBUG_TYPES].size;
	struct cursor section = cursor_of(sections[is_in_types ? DEBUG_TYPES : DEBUG_INFO]);
	cursor_seek(&section, dwarf_dieoffset(die) - dwarf_cuoffset(die));
	const uint8_t *start = section.at;
	uint8_t offset_size;
	struct cursor header = take_length_prefixed(&section, &offset_size);
	state->bytes = (struct span){start, (size_t)(section.at - start)};
	cursor_take(&header, state->unit.version >= 5 ? 4 : 2);
	struct cursor abbreviations =
		dwarf_file_cursor(state->file, DEBUG_ABBREV, cursor_unsigned(&header, offset_size));
	state->abbreviation_bytes = (struct span){abbreviations.at, cursor_left(&abbreviations)};
}

static struct unit_state *unit_of_handle(struct debuginfo *debuginfo, Dwarf_CU *handle)
{
	struct unit_entry *entry = table_add(&debuginfo->units->units, &handle, NULL);
	if (entry->unit)
		return entry->unit;
	struct unit_state *state = entry->unit = ARENA_NEW(&debuginfo->arena, struct unit_state, 1);
	struct unit *unit = &state->unit;
	Dwarf *dwarf = dwarf_cu_getdwarf(handle);
	state->file = ((struct file_entry *)table_find(&debuginfo->units->files, &dwarf))->file;
	unit->debuginfo = debuginfo;
	unit->is_split = state->file->is_split;
	dwarf_cu_info(handle, &unit->version, NULL, &unit->die, NULL, NULL, &unit->address_size, &unit->offset_size);
	find_bytes(state);
	return state;
}

static void read_base(struct unit_state *state, unsigned name, uint64_t *base)
{
	Dwarf_Attribute attribute;
	attribute_raw(state, dwarf_attr(&state->unit.die, name, &attribute), base);
}

/* Put off until the unit is needed: reading one DIE makes libdw parse most of the unit's abbreviations. */
struct unit_state *unit_prepared(struct unit_state *state)
{
	struct unit *unit = &state->unit;
	if (state->is_prepared)
		return state;
	state->is_prepared = true;
	int tag = dwarf_tag(&unit->die);
	if (tag != DW_TAG_compile_unit && tag != DW_TAG_partial_unit && tag != DW_TAG_type_unit &&
	    tag != DW_TAG_skeleton_unit) {
		unit_report_damage(unit, "it does not start with a unit's entry");
		return state;
	}
	/* A split unit's lists start after the one header that its sections have. */
	if (unit->is_split && unit->version >= 5)
		state->ranges_base = state->locations_base = unit->offset_size == 8 ? 20 : 12;
	read_base(state, unit->version >= 5 ? DW_AT_addr_base : DW_AT_GNU_addr_base, &state->address_base);
	read_base(state, DW_AT_rnglists_base, &state->ranges_base);
	read_base(state, DW_AT_loclists_base, &state->locations_base);
	die_address(unit, &unit->die, DW_AT_low_pc, &unit->base.value);
	return state;
}

struct unit *die_unit(struct debuginfo *debuginfo, Dwarf_Die *die)
{
	return &unit_prepared(unit_of_handle(debuginfo, die->cu))->unit;
}

void unit_report_damage(struct unit *unit, const char *cause)
{
	if (unit->is_broken)
		return;
	unit->is_broken = true;
	const char *name = die_own_string(&unit->die, DW_AT_name);
	notices_add(unit->debuginfo->host.notices, NOTICE_WARNING,
	            "%s: the DWARF unit at 0x%" PRIx64 " (%s) is malformed, so its types are left out: %s",
	            unit_state_of(unit)->file->elf->path, dwarf_dieoffset(&unit->die) - dwarf_cuoffset(&unit->die),
	            name ? name : "no name", cause);
}

static struct link_range code_extent(const struct elf_file *file)
{
	struct link_range code = {{UINT64_MAX}, {0}};
	VEC_EACH (section, &file->sections) {
		if (!(section->flags & SHF_EXECINSTR) || !(section->flags & SHF_ALLOC))
			continue;
		code.start.value = MIN(code.start.value, section->address.value);
		code.end.value = MAX(code.end.value, section->address.value + section->size);
	}
	return code;
}

struct error *debuginfo_from_dwarf(struct elf_file *file, const struct debuginfo_host *host, struct debuginfo **opened)
{
	struct debuginfo *debuginfo = debuginfo_new(file->path, host);
	struct unit_index *index = debuginfo->units = ARENA_NEW(&debuginfo->arena, struct unit_index, 1);
	index->units = TABLE_OF(struct unit_entry, key);
	index->files = TABLE_OF(struct file_entry, key);
	index->packaged_types = TABLE_OF(struct packaged_type, signature);
	index->abbreviations = TABLE_OF(struct abbreviations_entry, key);
	index->inlining = TABLE_OF(struct inlining_entry, die);
	index->code = code_extent(file);
	index->code.start.value += host->address_shift;
	index->code.end.value += host->address_shift;
	struct error *error = debuginfo_add_file(debuginfo, &(struct dwarf_file){.elf = file}, &index->main);
	if (error) {
		debuginfo_free(debuginfo);
		return error;
	}
	debuginfo_attach_shared_file(debuginfo);
	for (Dwarf_CU *unit = NULL; dwarf_get_units(index->main->dwarf, unit, &unit, NULL, NULL, NULL, NULL) == 0;)
		VEC_PUSH(&index->in_order, unit_of_handle(debuginfo, unit));
	*opened = debuginfo;
	return NULL;
}

static void free_index(struct unit_index *index)
{
	for (size_t i = 0; i < index->units.count; i++) {
		struct unit_state *unit = ((struct unit_entry *)table_at(&index->units, i))->unit;
		VEC_FREE(&unit->subprograms);
		line_table_free(unit->lines);
	}
	for (size_t i = 0; i < index->files.count; i++)
		dwarf_file_close(((struct file_entry *)table_at(&index->files, i))->file);
	for (size_t i = 0; i < index->abbreviations.count; i++)
		abbreviations_free(((struct abbreviations_entry *)table_at(&index->abbreviations, i))->table);
	table_free(&index->abbreviations);
	VEC_EACH (file, &index->opened)
		elf_file_close(*file);
	VEC_FREE(&index->opened);
	VEC_FREE(&index->in_order);
	VEC_FREE(&index->ranges);
	table_free(&index->units);
	table_free(&index->files);
	table_free(&index->packaged_types);
	table_free(&index->inlining);
}

void debuginfo_free(struct debuginfo *debuginfo)
{
	if (!debuginfo)
		return;
	if (debuginfo->free_types)
		debuginfo->free_types(debuginfo->types);
	if (debuginfo->units)
		free_index(debuginfo->units);
	arena_free(&debuginfo->arena);
	pthread_mutex_destroy(&debuginfo->lock);
	free(debuginfo);
}

struct unit *unit_in_full(struct unit_state *state)
{
	if (!state || unit_prepared(state)->unit.is_broken)
		return NULL;
	if (!state->is_resolved) {
		const char *split_name = die_own_string(&state->unit.die,
		                                        state->unit.version >= 5 ? DW_AT_dwo_name : DW_AT_GNU_dwo_name);
		state->is_resolved = true;
		state->full = split_name ? unit_open_split(state, split_name) : state;
	}
	return state->full && !state->full->unit.is_broken ? &state->full->unit : NULL;
}

size_t debuginfo_unit_count(struct debuginfo *debuginfo)
{
	return debuginfo->units ? debuginfo->units->in_order.count : 0;
}

struct unit *debuginfo_unit(struct debuginfo *debuginfo, size_t index)
{
	return unit_in_full(debuginfo->units->in_order.items[index]);
}

static void add_ranges(struct unit_index *index, struct unit_state *unit, const range_vec *ranges)
{
	VEC_EACH (range, ranges)
		VEC_PUSH(&index->ranges, (struct unit_range){*range, unit});
	unit->has_ranges |= ranges->count > 0;
}

/* One unit's table in .debug_aranges. It saves reading the unit's DIE, but clang writes none. */
static void read_listed_ranges(struct debuginfo *debuginfo, struct cursor table, uint8_t offset_size, range_vec *ranges)
{
	struct unit_index *index = debuginfo->units;
	uint16_t version = cursor_u16(&table);
	uint64_t unit_offset = cursor_unsigned(&table, offset_size);
	uint8_t size = cursor_u8(&table), segment_size = cursor_u8(&table);
	Dwarf_Off next;
	size_t header_size;
	Dwarf_Die die;
	if (version != 2 || segment_size || (size != 4 && size != 8) ||
	    dwarf_nextcu(index->main->dwarf, unit_offset, &next, &header_size, NULL, NULL, NULL) != 0 ||
	    !dwarf_offdie(index->main->dwarf, unit_offset + header_size, &die))
		return;
	/* The pairs are aligned to their own size, counted from before the table's length. */
	cursor_take(&table, -(cursor_position(&table) + (offset_size == 8 ? 12 : 4)) & (2U * size - 1));
	while (cursor_left(&table)) {
		link_addr start = {shifted_address(cursor_unsigned(&table, size), debuginfo->host.address_shift)};
		link_addr end = {start.value + cursor_unsigned(&table, size)};
		if (link_range_has(index->code, start) && start.value < end.value)
			VEC_PUSH(ranges, (struct link_range){start, end});
	}
	add_ranges(index, unit_of_handle(debuginfo, die.cu), ranges);
}

static int by_start(const void *left, const void *right)
{
	const struct unit_range *a = left, *b = right;
	if (a->range.start.value != b->range.start.value)
		return COMPARE(a->range.start.value, b->range.start.value);
	return COMPARE((uintptr_t)a->unit->unit.die.addr, (uintptr_t)b->unit->unit.die.addr);
}

/* Units overlap where each claims an inline function of which the linker kept one copy. The first has that copy. */
static void remove_overlaps(struct unit_index *index)
{
	size_t kept = 0;
	uint64_t covered = 0;
	VEC_EACH (entry, &index->ranges) {
		if (entry->range.end.value <= covered)
			continue;
		entry->range.start.value = MAX(entry->range.start.value, covered);
		covered = entry->range.end.value;
		index->ranges.items[kept++] = *entry;
	}
	index->ranges.count = kept;
}

static void index_ranges(struct debuginfo *debuginfo)
{
	struct unit_index *index = debuginfo->units;
	AUTO_VEC range_vec ranges = {0};
	for (struct cursor tables = dwarf_file_cursor(index->main, DEBUG_ARANGES, 0); cursor_left(&tables);) {
		uint8_t offset_size;
		struct cursor table = take_length_prefixed(&tables, &offset_size);
		ranges.count = 0;
		read_listed_ranges(debuginfo, table, offset_size, &ranges);
	}
	VEC_EACH (entry, &index->in_order) {
		struct unit_state *state = *entry;
		if (state->has_ranges)
			continue;
		ranges.count = 0;
		die_ranges(&unit_prepared(state)->unit, &state->unit.die, &ranges);
		add_ranges(index, state, &ranges);
	}
	VEC_SORT(&index->ranges, by_start);
	remove_overlaps(index);
	index->has_ranges = true;
}

struct unit_state *debuginfo_main_unit_at(struct debuginfo *debuginfo, link_addr address)
{
	if (!debuginfo->units)
		return NULL;
	if (!debuginfo->units->has_ranges)
		index_ranges(debuginfo);
	const struct unit_range *found = VEC_FLOOR(&debuginfo->units->ranges, range.start.value, address.value);
	return found && link_range_has(found->range, address) ? unit_prepared(found->unit) : NULL;
}

struct unit *debuginfo_unit_at(struct debuginfo *debuginfo, link_addr address)
{
	return unit_in_full(debuginfo_main_unit_at(debuginfo, address));
}
