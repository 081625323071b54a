/* The attributes that libdw cannot resolve without the sections and links that it is not given. */
#include "debuginfo/location.h"
#include "debuginfo/unit_index.h"

enum { INHERITANCE_LIMIT = 16, RANGE_LIMIT = 1 << 22 };

const char *die_own_string(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

/* The size of a form that holds one number: 0 for ULEB128, -1 for any other form. */
static int size_of_form(const struct unit *unit, unsigned form)
{
	switch (form) {
	case DW_FORM_addr:
		return unit->address_size;
	case DW_FORM_sec_offset:
		return unit->offset_size;
	case DW_FORM_addrx1:
	case DW_FORM_addrx2:
	case DW_FORM_addrx3:
	case DW_FORM_addrx4:
		return (int)form - DW_FORM_addrx1 + 1;
	case DW_FORM_data4:
	case DW_FORM_ref_sup4:
		return 4;
	case DW_FORM_data8:
	case DW_FORM_ref_sig8:
	case DW_FORM_ref_sup8:
		return 8;
	case DW_FORM_addrx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
		return 0;
	default:
		return -1;
	}
}

bool attribute_raw(const struct unit_state *unit, const Dwarf_Attribute *attribute, uint64_t *value)
{
	int size = attribute ? size_of_form(&unit->unit, attribute->form) : -1;
	if (size < 0)
		return false;
	struct cursor cursor = cursor_of(unit->bytes);
	cursor_seek(&cursor, (uintptr_t)attribute->valp - (uintptr_t)unit->bytes.bytes);
	*value = size ? cursor_unsigned(&cursor, (size_t)size) : cursor_uleb(&cursor);
	return !cursor.failed;
}

static struct unit_state *unit_of_attribute(struct debuginfo *debuginfo, const Dwarf_Attribute *attribute)
{
	return unit_state_of(die_unit(debuginfo, &(Dwarf_Die){.cu = attribute->cu}));
}

bool attribute_die(struct debuginfo *debuginfo, Dwarf_Attribute *attribute, Dwarf_Die *target)
{
	unsigned form = attribute ? attribute->form : 0;
	uint64_t value;
	/* libdw 0.188 takes these for offsets in the same file. */
	if (form == DW_FORM_ref_sup4 || form == DW_FORM_ref_sup8)
		return attribute_raw(unit_of_attribute(debuginfo, attribute), attribute, &value) &&
		       debuginfo->units->shared && dwarf_offdie(debuginfo->units->shared->dwarf, value, target);
	if (form == DW_FORM_ref_sig8 && unit_of_attribute(debuginfo, attribute)->file->is_package)
		return attribute_raw(unit_of_attribute(debuginfo, attribute), attribute, &value) &&
		       package_find_type(debuginfo, value, target);
	return dwarf_formref_die(attribute, target) != NULL;
}

bool die_follow(struct debuginfo *debuginfo, Dwarf_Die *die, unsigned name, Dwarf_Die *target)
{
	Dwarf_Attribute attribute;
	return attribute_die(debuginfo, dwarf_attr(die, name, &attribute), target);
}

Dwarf_Attribute *die_inherited(struct debuginfo *debuginfo, Dwarf_Die *die, unsigned name, Dwarf_Attribute *result)
{
	Dwarf_Die origin;
	for (unsigned steps = 0; steps < INHERITANCE_LIMIT; steps++, die = &origin) {
		if (dwarf_attr(die, name, result))
			return result;
		if (!die_follow(debuginfo, die, DW_AT_abstract_origin, &origin) &&
		    !die_follow(debuginfo, die, DW_AT_specification, &origin))
			break;
	}
	return NULL;
}

/* Entry `index` of a table at `base` in a section. */
static bool read_table_entry(struct dwarf_file *file, enum debug_section section, uint64_t base, uint64_t index,
                             uint8_t size, uint64_t *value)
{
	struct cursor table = dwarf_file_cursor(file, section, base);
	cursor_array(&table, index, size);
	*value = cursor_unsigned(&table, size);
	return !table.failed;
}

static uint64_t in_binary(const struct unit *unit, uint64_t address)
{
	return shifted_address(address, unit->debuginfo->host.address_shift);
}

bool unit_indexed_address(struct unit *unit, uint64_t index, uint64_t *value)
{
	struct unit_state *state = unit_prepared(unit_state_of(unit)),
			  *home = state->skeleton ? state->skeleton : state;
	bool is_there = read_table_entry(home->file, DEBUG_ADDR, home->address_base, index, unit->address_size, value);
	*value = in_binary(unit, *value);
	return is_there;
}

static bool attribute_address(struct unit *unit, Dwarf_Attribute *attribute, uint64_t *address)
{
	if (!attribute || attribute->form == DW_FORM_data4 || attribute->form == DW_FORM_data8 ||
	    !attribute_raw(unit_state_of(unit), attribute, address))
		return false;
	if (attribute->form != DW_FORM_addr)
		return unit_indexed_address(unit, *address, address);
	*address = in_binary(unit, *address);
	return true;
}

bool die_address(struct unit *unit, Dwarf_Die *die, unsigned name, uint64_t *address)
{
	Dwarf_Attribute attribute;
	return attribute_address(unit, dwarf_attr(die, name, &attribute), address);
}

static struct cursor list_cursor(struct unit_state *unit, Dwarf_Attribute *attribute, enum debug_section section,
                                 uint64_t base)
{
	uint64_t offset = UINT64_MAX;
	if (attribute_raw(unit, attribute, &offset) &&
	    (attribute->form == DW_FORM_loclistx || attribute->form == DW_FORM_rnglistx))
		offset = read_table_entry(unit->file, section, base, offset, unit->unit.offset_size, &offset)
		                 ? base + offset
		                 : UINT64_MAX;
	return dwarf_file_cursor(unit->file, section, offset);
}

struct cursor unit_location_list(struct unit *unit, Dwarf_Attribute *attribute)
{
	struct unit_state *state = unit_state_of(unit);
	return list_cursor(state, attribute, unit->version >= 5 ? DEBUG_LOCLISTS : DEBUG_LOC, state->locations_base);
}

static void add_range(struct unit *unit, uint64_t start, uint64_t end, range_vec *ranges)
{
	if (start < end && link_range_has(unit->debuginfo->units->code, (link_addr){start}))
		VEC_PUSH(ranges, (struct link_range){{start}, {end}});
}

static uint64_t take_indexed_address(struct unit *unit, struct cursor *list)
{
	uint64_t address;
	if (!unit_indexed_address(unit, cursor_uleb(list), &address))
		cursor_fail(list);
	return address;
}

static uint64_t take_address(struct unit *unit, struct cursor *list, bool is_indexed)
{
	return is_indexed ? take_indexed_address(unit, list)
	                  : in_binary(unit, cursor_unsigned(list, unit->address_size));
}

/* Offsets from the base of dropped code could land in live code. */
static bool is_live_base(struct unit *unit, uint64_t base)
{
	return link_range_has(unit->debuginfo->units->code, (link_addr){base});
}

static void read_range_list(struct unit *unit, struct cursor *list, range_vec *ranges)
{
	uint64_t base = unit->base.value, start;
	bool is_live = true;
	for (uint8_t kind; (kind = cursor_u8(list)) != DW_RLE_end_of_list && ranges->count < RANGE_LIMIT;) {
		if (kind == DW_RLE_offset_pair) {
			start = base + cursor_uleb(list);
			uint64_t end = base + cursor_uleb(list);
			add_range(unit, start, is_live ? end : start, ranges);
		} else if (kind == DW_RLE_base_address || kind == DW_RLE_base_addressx) {
			base = take_address(unit, list, kind == DW_RLE_base_addressx);
			is_live = is_live_base(unit, base);
		} else if (kind == DW_RLE_start_end || kind == DW_RLE_startx_endx) {
			start = take_address(unit, list, kind == DW_RLE_startx_endx);
			add_range(unit, start, take_address(unit, list, kind == DW_RLE_startx_endx), ranges);
		} else if (kind == DW_RLE_start_length || kind == DW_RLE_startx_length) {
			start = take_address(unit, list, kind == DW_RLE_startx_length);
			add_range(unit, start, start + cursor_uleb(list), ranges);
		} else {
			cursor_fail(list);
		}
	}
}

static void read_range_pairs(struct unit *unit, struct cursor *list, range_vec *ranges)
{
	const uint64_t sets_base = unit->address_size == 8 ? UINT64_MAX : UINT32_MAX;
	uint64_t base = unit->base.value;
	for (bool is_live = true; ranges->count < RANGE_LIMIT;) {
		uint64_t start = cursor_unsigned(list, unit->address_size),
			 end = cursor_unsigned(list, unit->address_size);
		if (!start && !end)
			return;
		if (start == sets_base) {
			base = in_binary(unit, end);
			is_live = !base || is_live_base(unit, base);
		} else if (is_live) {
			add_range(unit, base ? base + start : in_binary(unit, start),
			          base ? base + end : in_binary(unit, end), ranges);
		}
	}
}

static struct cursor range_list_cursor(struct unit_state *unit, Dwarf_Attribute *attribute)
{
	if (unit->unit.version >= 5)
		return list_cursor(unit, attribute, DEBUG_RNGLISTS, unit->ranges_base);
	/* Before version 5 a split unit's ranges stay in the main file. */
	struct unit_state *home = unit->skeleton ? unit->skeleton : unit;
	uint64_t offset = UINT64_MAX, base = 0;
	Dwarf_Attribute base_attribute;
	if (attribute_raw(unit, attribute, &offset) && unit->skeleton)
		attribute_raw(home, dwarf_attr(&home->unit.die, DW_AT_GNU_ranges_base, &base_attribute), &base);
	return dwarf_file_cursor(home->file, DEBUG_RANGES, base + offset);
}

void die_ranges(struct unit *unit, Dwarf_Die *die, range_vec *ranges)
{
	Dwarf_Attribute attribute;
	uint64_t start, end;
	if (dwarf_attr(die, DW_AT_high_pc, &attribute) && die_address(unit, die, DW_AT_low_pc, &start)) {
		if (attribute_address(unit, &attribute, &end))
			add_range(unit, start, end, ranges);
		else if (dwarf_formudata(&attribute, &end) == 0)
			add_range(unit, start, start + end, ranges);
	} else if (dwarf_attr(die, DW_AT_ranges, &attribute)) {
		struct cursor list = range_list_cursor(unit_state_of(unit), &attribute);
		size_t known = ranges->count;
		(unit->version >= 5 ? read_range_list : read_range_pairs)(unit, &list, ranges);
		if (list.failed) {
			ranges->count = known;
			unit_report_damage(unit, "a range list is out of bounds");
		}
	}
}

const char *attribute_file(struct debuginfo *debuginfo, Dwarf_Attribute *attribute)
{
	Dwarf_Word index;
	if (dwarf_formudata(attribute, &index) != 0)
		return NULL;
	return unit_file_name(unit_of_attribute(debuginfo, attribute), index);
}
