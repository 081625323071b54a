/* What each unit holds, found in one walk, and the life cycle of the DWARF reader's state. */
#include "base/hash.h"
#include "debuginfo/dwarf_types.h"

enum { ORIGIN_LIMIT = 16 };

static void outline_free(struct outline *outline)
{
	survey_free(&outline->found);
	free(outline->symbol_keys);
	VEC_FREE(&outline->imports);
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
	name_index_free(types->names);
	for (size_t i = 0; i < types->listed.count; i++) {
		struct listed_name *listed = table_at(&types->listed, i);
		VEC_FREE(&listed->records);
		placed_variables_free(&listed->placed);
	}
	table_free(&types->listed);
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
	types->listed = TABLE_OF(struct listed_name, name_hash);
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

static void survey_once(const struct unit_reader *reader, struct unit_types *types, enum outline_part part)
{
	struct outline *outline = &types->outlines[part];
	if (!once_begin(&outline->survey_once))
		return;
	survey_unit(reader, part, language_facts(types->language)->has_scopes, &outline->found);
	outline_make_keys(outline);
	once_end(&outline->survey_once);
}

static struct unit_reader reader_of(struct unit *unit)
{
	return unit_reader_of(unit_state_of(unit), unit_abbreviations(unit_state_of(unit)));
}

void survey_unit_at(struct debuginfo *debuginfo, link_addr address)
{
	struct unit *unit = debuginfo_unit_at(debuginfo, address);
	struct unit_types *types = unit ? unit_types_of(unit) : NULL;
	if (!types || types->outlines[OUTSIDE_FUNCTIONS].is_read)
		return;
	struct unit_reader reader = reader_of(unit);
	pthread_mutex_unlock(&debuginfo->lock);
	survey_once(&reader, types, OUTSIDE_FUNCTIONS);
	pthread_mutex_lock(&debuginfo->lock);
}

/* With LTO and dwz a reference may have a form for other units, and still stay in its own. */
static void note_distant_typedef(struct unit *unit, struct survey *survey, uint64_t offset)
{
	Dwarf_Die die = die_in_unit(unit, offset), target;
	if (!die_follow(unit->debuginfo, &die, DW_AT_type, &target) || target.cu != die.cu ||
	    !(tag_is_record(dwarf_tag(&target)) || dwarf_tag(&target) == DW_TAG_enumeration_type) ||
	    dwarf_hasattr(&target, DW_AT_name))
		return;
	struct surveyed_typedef *entry = table_add(&survey->typedefs, &(uint64_t){offset_in_unit(unit, &target)}, NULL);
	entry->offset = entry->offset && entry->offset < offset ? entry->offset : offset;
}

const struct outline *unit_outline(struct unit *unit, enum outline_part part)
{
	struct outline *outline = &unit_types_of(unit)->outlines[part];
	if (outline->is_read)
		return outline;
	struct unit_reader reader = reader_of(unit);
	survey_once(&reader, unit->types, part);
	outline->is_read = true;
	if (outline->found.damage)
		unit_report_damage(unit, outline->found.damage);
	VEC_EACH (offset, &outline->found.distant_typedefs)
		note_distant_typedef(unit, &outline->found, *offset);
	VEC_EACH (offset, &outline->found.imports) {
		Dwarf_Die die = die_in_unit(unit, *offset);
		if (die_follow(unit->debuginfo, &die, DW_AT_import, &die))
			VEC_PUSH(&outline->imports, die_unit(unit->debuginfo, &die));
	}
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

struct name_index *names_of(struct debuginfo *debuginfo)
{
	struct dwarf_types *types = dwarf_types_of(debuginfo);
	if (!types->has_names)
		types->names = name_index_read(debuginfo);
	types->has_names = true;
	return types->names;
}

struct listed_name listed_for_name(struct debuginfo *debuginfo, const char *name)
{
	struct dwarf_types *types = dwarf_types_of(debuginfo);
	struct listed_name listed = {hash_string(name)};
	const struct listed_name *known = table_find(&types->listed, &listed.name_hash);
	AUTO_VEC unit_vec units = {0};
	if (known || types->has_catalogue || !names_of(debuginfo) || !name_index_find(types->names, name, &units))
		return known ? *known : listed;
	CLEANUP(catalogue_free) struct catalogue catalogue = {0};
	catalogue_read_units(debuginfo, &units, false, &catalogue);
	index_records(debuginfo, &catalogue, name, &listed.records);
	place_listed_variables(debuginfo, &catalogue, &listed.placed);
	return *(struct listed_name *)table_add(&types->listed, &listed.name_hash, NULL) = listed;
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
		uint64_t offset = offset_in_unit(unit, &first);
		const struct surveyed_child *child = VEC_FLOOR(&outline->found.children, offset, offset);
		if (child && child->offset == offset) {
			*parent = die_in_unit(unit, child->parent);
			return child->parent != 0;
		}
	}
	return false;
}
