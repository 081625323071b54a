/* Finding records: a unit's, and the binary's by name. */
#include "base/hash.h"
#include "base/sort.h"
#include "debuginfo/dwarf_types.h"

struct seen_key {
	uint64_t key;
};

static bool is_first_sight(struct table *seen, uint64_t key)
{
	bool added;
	table_add(seen, &key, &added);
	return added;
}

void index_records(struct debuginfo *debuginfo, const struct catalogue *catalogue, const char *name, record_vec *index)
{
	VEC_EACH (record, &catalogue->records) {
		Dwarf_Die die = catalogued_die(record->die);
		const char *its_name = record->name ? record->name : die_name(debuginfo, &die);
		if (its_name && (!name || !strcmp(its_name, name)))
			VEC_PUSH(index, (struct indexed_record){hash_string(its_name), place_of(&die)});
	}
	VEC_SORT_BY(index, name_hash);
}

static uint64_t size_of(const struct type *record)
{
	return record->size;
}

struct wanted_record {
	const char *tag, *name; /* The first is the last part of the second. */
	uint64_t (*measure)(const struct type *);
};

/* The first record of that name. False unless all agree in the measure. */
static bool find_first(struct debuginfo *debuginfo, const record_vec *index, struct wanted_record wanted,
                       const struct type **found)
{
	uint64_t hash = hash_string(wanted.tag);
	*found = NULL;
	const struct indexed_record *last = VEC_FLOOR(index, name_hash, hash);
	for (size_t i = last ? (size_t)(last - index->items) + 1 : 0; i && index->items[i - 1].name_hash == hash; i--) {
		Dwarf_Die die = die_at(index->items[i - 1].place);
		const struct type *candidate = type_at_die(debuginfo, &die);
		if (strcmp(type_names_locked(candidate)->bare, wanted.name) != 0)
			continue;
		if (*found && wanted.measure(*found) != wanted.measure(candidate))
			return false;
		*found = candidate;
	}
	return true;
}

static bool is_nested(struct debuginfo *debuginfo, const struct type *record)
{
	Dwarf_Die die = die_of(type_node_of(record)), parent;
	return die_parent(debuginfo, &die, &parent) && dwarf_tag(&parent) != DW_TAG_namespace;
}

/* Returns whether the index of names settles it. */
static bool find_listed(struct debuginfo *debuginfo, struct wanted_record wanted, const struct type **found)
{
	const struct name_index *names = names_of(debuginfo);
	if (!names || name_index_gaps(names).later_definitions)
		return false;
	record_vec listed = listed_for_name(debuginfo, wanted.tag).records;
	if (find_first(debuginfo, &listed, wanted, found))
		return *found && !(name_index_gaps(names).nested_records && is_nested(debuginfo, *found));
	*found = NULL;
	return true;
}

/* The first record of that name, if all agree in `measure`. `tag` is the last part of `name`. */
static const struct type *find_only_record(struct debuginfo *debuginfo, const char *tag, const char *name,
                                           uint64_t (*measure)(const struct type *))
{
	struct dwarf_types *types = dwarf_types_of(debuginfo);
	struct wanted_record wanted = {tag, name, measure};
	const struct type *found;
	if (find_listed(debuginfo, wanted, &found))
		return found;
	if (!types->has_index)
		index_records(debuginfo, outer_catalogue(debuginfo), NULL, &types->index);
	types->has_index = true;
	return find_first(debuginfo, &types->index, wanted, &found) ? found : NULL;
}

static const struct type *find_declared(struct type_node *node, uint64_t (*measure)(const struct type *))
{
	return node->name
	               ? find_only_record(debuginfo_of(node), node->name, type_names_locked(&node->type)->bare, measure)
	               : NULL;
}

const struct type *dwarf_find_definition(struct type_node *node)
{
	return find_declared(node, type_identity_locked);
}

const struct type *dwarf_find_elsewhere(struct type_node *node)
{
	const struct debuginfo_host *host = &debuginfo_of(node)->host;
	return node->name && host->record_elsewhere && language_of_type(&node->type)->shares_definitions
	               ? host->record_elsewhere(host->context, node->name, type_bare_name(&node->type))
	               : NULL;
}

uint64_t dwarf_defined_size(struct type_node *declaration)
{
	const struct type *definition = find_declared(declaration, size_of);
	return definition ? definition->size : 0;
}

const struct type *dwarf_record_named(struct debuginfo_types *types, const char *name)
{
	const char *tag = name_without_scope(name);
	const struct type *found = find_only_record(types->debuginfo, tag, name, type_identity_locked);
	/* With -gsimple-template-names a record's own name lacks its arguments. */
	AUTO_FREE char *simple = found || !strchr(tag, '<') ? NULL : string_format("%.*s", (int)strcspn(tag, "<"), tag);
	return simple ? find_only_record(types->debuginfo, simple, name, type_identity_locked) : found;
}

struct gathering {
	struct debuginfo *debuginfo;
	struct table seen;
	unit_vec units;
	VEC(const struct type *) records;
};

static void gather_unit(struct gathering *gathering, struct unit *unit)
{
	if (is_first_sight(&gathering->seen, (uintptr_t)unit))
		VEC_PUSH(&gathering->units, unit);
}

static bool gather_type_unit(void *context, Dwarf_Die *die, __attribute__((unused)) unsigned depth)
{
	struct gathering *gathering = context;
	Dwarf_Attribute attribute;
	Dwarf_Die target;
	if ((dwarf_attr(die, DW_AT_signature, &attribute) || dwarf_attr(die, DW_AT_type, &attribute)) &&
	    attribute.form == DW_FORM_ref_sig8 && attribute_die(gathering->debuginfo, &attribute, &target))
		gather_unit(gathering, die_unit(gathering->debuginfo, &target));
	return true;
}

static struct type_units *type_units_with(struct debuginfo *debuginfo, Dwarf_Die *unit_die)
{
	struct line_table_key key = {dwarf_cu_getdwarf(unit_die->cu), die_number(unit_die, DW_AT_stmt_list, 0)};
	return table_add(&dwarf_types_of(debuginfo)->type_units, &key, NULL);
}

static void index_type_units(struct debuginfo *debuginfo, Dwarf *file)
{
	bool is_new;
	uint8_t kind;
	Dwarf_Die die;
	table_add(&dwarf_types_of(debuginfo)->type_units, &(struct line_table_key){file, UINT64_MAX}, &is_new);
	for (Dwarf_CU *unit = NULL; is_new && dwarf_get_units(file, unit, &unit, NULL, &kind, &die, NULL) == 0;) {
		if ((kind != DW_UT_type && kind != DW_UT_split_type) || !die.cu)
			continue;
		struct type_units *entry = type_units_with(debuginfo, &die);
		VEC_PUSH(&entry->units, die_unit(debuginfo, &die));
	}
}

/* Nothing refers to the unit of a type that the source names only in a cast. */
static void gather_unreferenced_type_units(struct gathering *gathering, struct unit *unit)
{
	index_type_units(gathering->debuginfo, dwarf_cu_getdwarf(unit->die.cu));
	const struct type_units *entry = type_units_with(gathering->debuginfo, &unit->die);
	VEC_EACH (type_unit, &entry->units)
		gather_unit(gathering, *type_unit);
}

static void gather_records(struct gathering *gathering, struct unit *unit)
{
	bool uses_type_units = dwarf_tag(&unit->die) == DW_TAG_type_unit;
	for (unsigned part = 0; part < OUTLINE_PART_COUNT; part++) {
		const struct outline *outline = unit_outline(unit, part);
		uses_type_units |= outline->found.uses_type_units;
		VEC_EACH (imported, &outline->imports)
			gather_unit(gathering, *imported);
		VEC_EACH (record, &outline->found.records) {
			Dwarf_Die die = die_in_unit(unit, *record);
			VEC_PUSH(&gathering->records, type_at_die(gathering->debuginfo, &die));
		}
	}
	if (uses_type_units)
		die_walk(unit, &unit->die, gather_type_unit, gathering);
	if (uses_type_units && unit == gathering->units.items[0])
		gather_unreferenced_type_units(gathering, unit);
}

struct type_list dwarf_records_near(struct debuginfo_types *types, link_addr user)
{
	struct unit *unit = source_unit_at(types->debuginfo, user);
	if (!unit)
		return (struct type_list){0};
	if (unit_types_of(unit)->has_records)
		return unit->types->records;
	struct gathering gathering = {types->debuginfo, TABLE_OF(struct seen_key, key)};
	gather_unit(&gathering, unit);
	for (size_t i = 0; i < gathering.units.count; i++)
		gather_records(&gathering, gathering.units.items[i]);
	unit->types->has_records = true;
	unit->types->records.count = gathering.records.count;
	unit->types->records.items = arena_copy(&types->source.arena, gathering.records.items, gathering.records.count,
	                                        VEC_ITEM_SIZE(&gathering.records));
	table_free(&gathering.seen);
	VEC_FREE(&gathering.units);
	VEC_FREE(&gathering.records);
	return unit->types->records;
}

struct typedef_search {
	struct gathering gathering;
	struct unit_types *own;
};

static bool find_typedef(void *context, Dwarf_Die *die, __attribute__((unused)) unsigned depth)
{
	struct typedef_search *search = context;
	const char *name = dwarf_tag(die) == DW_TAG_typedef ? die_own_string(die, DW_AT_name) : NULL;
	if (name)
		VEC_PUSH(&search->own->typedefs, (struct named_place){name, place_of(die)});
	return dwarf_tag(die) == DW_TAG_namespace;
}

static void list_typedefs(struct unit *own)
{
	struct typedef_search search = {{own->debuginfo, TABLE_OF(struct seen_key, key)}, unit_types_of(own)};
	search.own->has_typedefs = true;
	gather_unit(&search.gathering, own);
	for (size_t i = 0; i < search.gathering.units.count; i++) {
		struct unit *unit = search.gathering.units.items[i];
		die_walk(unit, &unit->die, find_typedef, &search);
		for (unsigned part = 0; part < OUTLINE_PART_COUNT; part++)
			VEC_EACH (imported, &unit_outline(unit, part)->imports)
				gather_unit(&search.gathering, *imported);
	}
	table_free(&search.gathering.seen);
	VEC_FREE(&search.gathering.units);
}

void dwarf_typedefs_near(struct debuginfo_types *types, link_addr user, struct typedef_list *list)
{
	struct unit *own = source_unit_at(types->debuginfo, user);
	if (!own)
		return;
	if (!unit_types_of(own)->has_typedefs)
		list_typedefs(own);
	VEC_EACH (alias, &own->types->typedefs) {
		Dwarf_Die die = die_at(alias->place);
		if (typedef_is_wanted(list, alias->name))
			VEC_PUSH(&list->found, type_at_die(types->debuginfo, &die));
	}
}
