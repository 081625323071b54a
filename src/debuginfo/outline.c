/* What each unit holds, found in one walk, and the life cycle of the DWARF reader's state. */
#include "base/hash.h"
#include "debuginfo/dwarf_types.h"

enum { ORIGIN_LIMIT = 16 };

static void outline_free(struct outline *outline)
{
	VEC_FREE(&outline->records);
	VEC_FREE(&outline->variables);
	VEC_FREE(&outline->functions);
	VEC_FREE(&outline->children);
	VEC_FREE(&outline->imports);
	table_free(&outline->typedefs);
}

static void placed_variables_free(struct placed_variables *placed)
{
	VEC_FREE(&placed->statics);
	VEC_FREE(&placed->thread_locals);
}

static void dwarf_types_free(struct debuginfo_types *common)
{
	struct dwarf_types *types = (struct dwarf_types *)common;
	VEC_EACH (unit, &types->units) {
		for (unsigned part = 0; part < OUTLINE_PART_COUNT; part++) {
			outline_free(&(*unit)->outlines[part]);
			placed_variables_free(&(*unit)->placed[part]);
		}
		table_free(&(*unit)->types);
		table_free(&(*unit)->symbols);
		VEC_FREE(&(*unit)->typedefs);
		VEC_FREE(&(*unit)->with_imports);
	}
	VEC_FREE(&types->units);
	VEC_FREE(&types->index);
	catalogue_free(&types->catalogue);
	for (unsigned part = 0; part < OUTLINE_PART_COUNT; part++)
		placed_variables_free(&types->placed[part]);
	table_free(&types->prototypes_at);
	table_free(&types->declared_prototypes);
	table_free(&types->origins);
	table_free(&types->declared);
	for (size_t i = 0; i < types->type_units.count; i++)
		VEC_FREE(&((struct type_units *)table_at(&types->type_units, i))->units);
	table_free(&types->type_units);
	arena_free(&common->source.arena);
	free(types);
}

void dwarf_types_start(struct debuginfo *debuginfo)
{
	static const struct type_format format = {
		.read_variables = dwarf_read_variables,
		.prototype_at = dwarf_prototype_at,
		.prototype_named = dwarf_prototype_named,
		.global_at = dwarf_global_at,
		.global_named = dwarf_global_named,
		.records_near = dwarf_records_near,
		.record_named = dwarf_record_named,
		.typedefs_near = dwarf_typedefs_near,
	};
	struct dwarf_types *types = memory_zeroed(1, sizeof(*types));
	types->common.source = (struct type_source){
		.lock = &debuginfo->lock,
		.load_parts = dwarf_load_parts,
		.qualified_name = dwarf_qualified_name,
		.find_definition = dwarf_find_definition,
		.find_elsewhere = dwarf_find_elsewhere,
		.origin = dwarf_type_origin,
		.report_damage = dwarf_report_type_damage,
	};
	types->common.debuginfo = debuginfo;
	types->common.format = &format;
	types->prototypes_at = types->declared_prototypes = TABLE_OF(struct prototype_entry, key);
	types->origins = TABLE_OF(struct origin, die);
	types->declared = TABLE_OF(struct declared_global, key);
	types->type_units = TABLE_OF(struct type_units, key);
	debuginfo->types = &types->common;
	debuginfo->free_types = dwarf_types_free;
}

static enum type_language language_of(struct unit *unit)
{
	uint64_t language = die_number(&unit->die, DW_AT_language, 0);
	/* dwz's partial units may name none. */
	for (size_t i = debuginfo_unit_count(unit->debuginfo); !language && i > 0; i--) {
		struct unit *other = debuginfo_unit(unit->debuginfo, i - 1);
		language = other ? die_number(&other->die, DW_AT_language, 0) : 0;
		if (language == DW_LANG_Mips_Assembler)
			language = 0;
	}
	enum { LANG_CXX_17 = 0x2a, LANG_CXX_20 = 0x2b, LANG_CXX_23 = 0x3a };
	switch (language) {
	case DW_LANG_Rust:
		return LANGUAGE_RUST;
	case DW_LANG_Go:
		return LANGUAGE_GO;
	case DW_LANG_C_plus_plus:
	case DW_LANG_C_plus_plus_03:
	case DW_LANG_C_plus_plus_11:
	case DW_LANG_C_plus_plus_14:
	case DW_LANG_ObjC_plus_plus:
	case LANG_CXX_17:
	case LANG_CXX_20:
	case LANG_CXX_23:
		return LANGUAGE_CXX;
	default:
		return LANGUAGE_C;
	}
}

struct unit_types *unit_types_of(struct unit *unit)
{
	if (!unit->types) {
		unit->types = ARENA_NEW(types_arena(unit->debuginfo), struct unit_types, 1);
		unit->types->unit = unit;
		unit->types->language = language_of(unit);
		unit->types->types = TABLE_OF(struct type_entry, die);
		unit->types->symbols = TABLE_OF(struct symbol_entry, name_hash);
		VEC_PUSH(&dwarf_types_of(unit->debuginfo)->units, unit->types);
	}
	return unit->types;
}

struct outlining {
	struct unit *unit;
	struct outline *outline;
	bool has_scopes;
	enum outline_part wanted;
	struct level {
		void *scope;
		enum outline_part part;
	} levels[DIE_DEPTH_LIMIT + 1];
};

static void note_reference(struct outlining *outlining, Dwarf_Die *die, int tag)
{
	Dwarf_Attribute type;
	Dwarf_Die target;
	if (!dwarf_attr(die, DW_AT_type, &type))
		return;
	if (type.form == DW_FORM_ref_sig8) {
		outlining->outline->uses_type_units = true;
	} else if (tag == DW_TAG_typedef && attribute_die(outlining->unit->debuginfo, &type, &target) &&
	           (tag_is_record(dwarf_tag(&target)) || dwarf_tag(&target) == DW_TAG_enumeration_type) &&
	           !dwarf_hasattr(&target, DW_AT_name)) {
		bool added;
		struct outlined_typedef *entry = table_add(&outlining->outline->typedefs, &target.addr, &added);
		if (added)
			entry->place = place_of(die);
	}
}

static void note_die(struct outlining *outlining, Dwarf_Die *die, int tag, const struct level *level)
{
	struct outline *outline = outlining->outline;
	struct debuginfo *debuginfo = outlining->unit->debuginfo;
	Dwarf_Die imported;
	if (tag_is_record(tag)) {
		if (dwarf_hasattr(die, DW_AT_signature))
			outline->uses_type_units = true;
		else if (!dwarf_hasattr(die, DW_AT_declaration))
			VEC_PUSH(&outline->records, place_of(die));
	} else if (tag == DW_TAG_variable) {
		/* On arm64 a thread-local has no location, and is found by its symbol. */
		if (dwarf_hasattr(die, DW_AT_location) || dwarf_hasattr(die, DW_AT_declaration) ||
		    (level->part == OUTSIDE_FUNCTIONS && !dwarf_hasattr(die, DW_AT_const_value)))
			VEC_PUSH(&outline->variables, place_of(die));
		return;
	} else if (tag == DW_TAG_subprogram) {
		VEC_PUSH(&outline->functions, place_of(die));
	} else if (tag == DW_TAG_typedef || (tag == DW_TAG_pointer_type && !outline->uses_type_units)) {
		note_reference(outlining, die, tag);
	} else if (tag == DW_TAG_imported_unit && die_follow(debuginfo, die, DW_AT_import, &imported)) {
		VEC_PUSH(&outline->imports, die_unit(debuginfo, &imported));
	}
	if (outlining->has_scopes && (tag_is_record(tag) || tag == DW_TAG_namespace || tag == DW_TAG_subprogram ||
	                              tag == DW_TAG_typedef || tag == DW_TAG_enumeration_type))
		VEC_PUSH(&outline->children, (struct outlined_child){(uintptr_t)die->addr, level->scope});
}

static bool outline_die(void *context, Dwarf_Die *die, unsigned depth)
{
	struct outlining *outlining = context;
	const struct level *level = &outlining->levels[depth];
	int tag = dwarf_tag(die);
	if (level->part == outlining->wanted)
		note_die(outlining, die, tag, level);
	if (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) {
		outlining->levels[depth + 1] = (struct level){NULL, INSIDE_FUNCTIONS};
		return outlining->wanted == INSIDE_FUNCTIONS && !dwarf_hasattr(die, DW_AT_declaration);
	}
	if (!outlining->has_scopes ||
	    !(tag_is_record(tag) || tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_enumeration_type))
		return false;
	outlining->levels[depth + 1] = (struct level){die->addr, level->part};
	return true;
}

static void outline_read(struct unit *unit, enum outline_part part, struct outline *outline)
{
	struct outlining outlining = {unit, outline, language_facts(unit_types_of(unit)->language)->has_scopes, part};
	*outline = (struct outline){.is_read = true, .typedefs = TABLE_OF(struct outlined_typedef, target)};
	if (!die_walk(unit, &unit->die, outline_die, &outlining))
		outline_free(outline);
}

const struct outline *unit_outline(struct unit *unit, enum outline_part part)
{
	struct outline *outline = &unit_types_of(unit)->outlines[part];
	if (!outline->is_read)
		outline_read(unit, part, outline);
	return outline;
}

static void add_unit_once(unit_vec *units, struct table *seen, struct unit *unit)
{
	bool added;
	table_add(seen, &unit, &added);
	if (added)
		VEC_PUSH(units, unit);
}

struct seen_unit {
	struct unit *unit;
};

const unit_vec *unit_with_imports(struct unit *unit)
{
	unit_vec *units = &unit_types_of(unit)->with_imports;
	if (units->count)
		return units;
	AUTO_TABLE struct table seen = TABLE_OF(struct seen_unit, unit);
	add_unit_once(units, &seen, unit);
	for (size_t i = 0; i < units->count; i++) {
		const struct outline *outline = unit_outline(units->items[i], OUTSIDE_FUNCTIONS);
		VEC_EACH (imported, &outline->imports)
			add_unit_once(units, &seen, *imported);
	}
	return units;
}

const struct catalogue *outer_catalogue(struct debuginfo *debuginfo)
{
	struct dwarf_types *types = dwarf_types_of(debuginfo);
	if (!types->has_catalogue)
		catalogue_read(debuginfo, false, &types->catalogue);
	types->has_catalogue = true;
	return &types->catalogue;
}

Dwarf_Die die_first_declaration(struct debuginfo *debuginfo, Dwarf_Die *die)
{
	Dwarf_Die first = *die, earlier;
	for (unsigned steps = 0; steps < ORIGIN_LIMIT; steps++, first = earlier)
		if (!die_follow(debuginfo, &first, DW_AT_abstract_origin, &earlier) &&
		    !die_follow(debuginfo, &first, DW_AT_specification, &earlier))
			break;
	return first;
}

struct unit *source_unit_at(struct debuginfo *debuginfo, link_addr address)
{
	struct unit *unit = debuginfo_unit_at(debuginfo, address);
	const char *name = unit ? die_own_string(&unit->die, DW_AT_name) : NULL;
	Dwarf_Die function;
	if (!name || strcmp(name, "<artificial>") != 0 || !debuginfo_subprogram_at(debuginfo, address, &function))
		return unit;
	function = die_first_declaration(debuginfo, &function);
	return die_unit(debuginfo, &function);
}

bool die_parent(struct debuginfo *debuginfo, Dwarf_Die *die, Dwarf_Die *parent)
{
	Dwarf_Die first = die_first_declaration(debuginfo, die);
	struct unit *unit = die_unit(debuginfo, &first);
	if (!language_facts(unit_types_of(unit)->language)->has_scopes)
		return false;
	for (unsigned part = 0; part < OUTLINE_PART_COUNT; part++) {
		const struct outline *outline = unit_outline(unit, part);
		const struct outlined_child *child = VEC_FLOOR(&outline->children, addr, (uintptr_t)first.addr);
		if (child && child->addr == (uintptr_t)first.addr) {
			*parent = die_at((struct die_place){child->parent, first.cu});
			return child->parent != NULL;
		}
	}
	return false;
}

static const char *symbol_of(struct debuginfo *debuginfo, Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	const char *name = dwarf_formstring(die_inherited(debuginfo, die, DW_AT_linkage_name, &attribute));
	if (!name)
		name = dwarf_formstring(die_inherited(debuginfo, die, DW_AT_MIPS_linkage_name, &attribute));
	Dwarf_Die parent;
	if (name || (die_parent(debuginfo, die, &parent) && dwarf_tag(&parent) != DW_TAG_namespace))
		return name;
	return die_name(debuginfo, die);
}

static void index_symbols(struct unit *unit, const place_vec *places)
{
	VEC_EACH (place, places) {
		Dwarf_Die die = die_at(*place);
		const char *symbol = symbol_of(unit->debuginfo, &die);
		if (!symbol)
			continue;
		uint64_t hash = hash_mix(hash_string(symbol), (uint64_t)dwarf_tag(&die));
		bool added;
		struct symbol_entry *entry = table_add(&unit->types->symbols, &hash, &added);
		if (added)
			entry->place = *place;
	}
}

bool unit_find_symbol(struct unit *unit, const char *symbol, int tag, Dwarf_Die *die)
{
	uint64_t hash = hash_mix(hash_string(symbol), (uint64_t)tag);
	const unit_vec *units = unit_with_imports(unit);
	VEC_EACH (holder, units) {
		struct unit_types *types = unit_types_of(*holder);
		if (!types->has_symbols) {
			types->has_symbols = true;
			index_symbols(*holder, &unit_outline(*holder, OUTSIDE_FUNCTIONS)->functions);
			index_symbols(*holder, &unit_outline(*holder, OUTSIDE_FUNCTIONS)->variables);
		}
		const struct symbol_entry *entry = table_find(&types->symbols, &hash);
		if (entry) {
			*die = die_at(entry->place);
			return true;
		}
	}
	return false;
}
