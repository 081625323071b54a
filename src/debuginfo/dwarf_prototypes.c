/* Functions' prototypes, from their definitions and from declarations. */
#include "debuginfo/dwarf_types.h"

static bool collect_parameter(void *parameters, Dwarf_Die *die, __attribute__((unused)) unsigned depth)
{
	if (dwarf_tag(die) == DW_TAG_formal_parameter)
		VEC_PUSH((place_vec *)parameters, place_of(die));
	return dwarf_tag(die) == DW_TAG_GNU_formal_parameter_pack;
}

/* Where it was declared among the function's parameters. A clone lists those that it lost after the others. */
static uintptr_t declared_position(struct debuginfo *debuginfo, Dwarf_Die *parameter)
{
	return (uintptr_t)die_first_declaration(debuginfo, parameter).addr;
}

/* Go lists a function's results among its parameters. */
static bool is_result(struct debuginfo *debuginfo, Dwarf_Die *parameter)
{
	Dwarf_Attribute attribute;
	bool is_set = false;
	return die_inherited(debuginfo, parameter, DW_AT_variable_parameter, &attribute) &&
	       dwarf_formflag(&attribute, &is_set) == 0 && is_set;
}

struct found_parameter {
	uintptr_t position;
	struct parameter parameter;
};

static int by_position(const void *left, const void *right)
{
	return COMPARE(((const struct found_parameter *)left)->position,
	               ((const struct found_parameter *)right)->position);
}

static bool is_from_llvm(struct unit *unit)
{
	Dwarf_Attribute attribute;
	const char *producer = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_producer, &attribute));
	return producer && strstr(producer, "clang"); /* rustc calls itself "clang LLVM" too. */
}

/* LLVM drops a parameter, or passes what it points to in its place, and gives the function no new name as gcc does. It
 * marks only the first as DW_CC_nocall, but both leave the parameter without a location, or without an instance. */
static bool lost_a_parameter(struct unit *unit, Dwarf_Die *function, const place_vec *parameters)
{
	if (!is_from_llvm(unit))
		return false;
	VEC_EACH (place, parameters) {
		Dwarf_Die die = die_at(*place);
		if (!dwarf_hasattr(&die, DW_AT_location))
			return true;
	}
	Dwarf_Die origin;
	AUTO_VEC place_vec declared = {0};
	if (die_follow(unit->debuginfo, function, DW_AT_abstract_origin, &origin))
		die_walk(die_unit(unit->debuginfo, &origin), &origin, collect_parameter, &declared);
	return declared.count > parameters->count;
}

/* `entry` is NULL where only the declaration counts. */
static const struct prototype *read_prototype(struct debuginfo *debuginfo, Dwarf_Die *function, const link_addr *entry)
{
	struct unit *unit = die_unit(debuginfo, function);
	AUTO_VEC place_vec places = {0};
	AUTO_VEC VEC(struct found_parameter) found = {0};
	die_walk(unit, function, collect_parameter, &places);
	bool are_all_instances = true;
	const struct type *result = NULL;
	VEC_EACH (place, &places) {
		Dwarf_Die die = die_at(*place);
		if (is_result(debuginfo, &die)) {
			result = result ? result : die_type(debuginfo, &die);
			continue;
		}
		uint8_t reg = entry ? parameter_register_at(unit, &die, *entry) : NO_PARAMETER_REGISTER;
		are_all_instances &= dwarf_hasattr(&die, DW_AT_abstract_origin);
		VEC_PUSH(&found, (struct found_parameter){declared_position(debuginfo, &die),
		                                          {die_name(debuginfo, &die), die_type(debuginfo, &die), reg}});
	}
	if (are_all_instances)
		VEC_SORT(&found, by_position);
	struct parameter *parameters = ARENA_NEW(types_arena(debuginfo), struct parameter, found.count);
	for (size_t i = 0; i < found.count; i++)
		parameters[i] = found.items[i].parameter;
	const char *name = die_name(debuginfo, function);
	struct prototype prototype = {name ? name : "(anonymous)", result ? result : die_type(debuginfo, function),
	                              parameters, found.count, entry && lost_a_parameter(unit, function, &places)};
	return arena_copy(types_arena(debuginfo), &prototype, 1, sizeof(prototype));
}

static const struct prototype *find_prototype_at(struct debuginfo_types *types, link_addr entry)
{
	Dwarf_Die function;
	struct unit *unit = debuginfo_subprogram_at(types->debuginfo, entry, &function);
	/* An assembler describes each function as one without parameters. */
	if (!unit || die_number(&unit->die, DW_AT_language, 0) == DW_LANG_Mips_Assembler)
		return NULL;
	AUTO_VEC range_vec ranges = {0};
	die_ranges(unit, &function, &ranges);
	VEC_EACH (range, &ranges)
		if (range->start.value == entry.value)
			return read_prototype(types->debuginfo, &function, &entry);
	return NULL;
}

const struct prototype *dwarf_prototype_at(struct debuginfo_types *types, link_addr entry)
{
	bool added;
	if (!table_find(&dwarf_types_of(types->debuginfo)->prototypes_at, &entry))
		survey_unit_at(types->debuginfo, entry);
	struct prototype_entry *cached = table_add(&dwarf_types_of(types->debuginfo)->prototypes_at, &entry, &added);
	if (added)
		cached->prototype = find_prototype_at(types, entry);
	return cached->prototype;
}

const struct prototype *dwarf_prototype_named(struct debuginfo_types *types, link_addr user, const char *symbol)
{
	struct unit *unit = source_unit_at(types->debuginfo, user);
	Dwarf_Die function;
	if (!unit || !unit_find_symbol(unit, symbol, DW_TAG_subprogram, &function))
		return NULL;
	struct prototype_entry *cached = table_add(&dwarf_types_of(types->debuginfo)->declared_prototypes,
	                                           &(uint64_t){(uintptr_t)function.addr}, NULL);
	if (!cached->prototype)
		cached->prototype = read_prototype(types->debuginfo, &function, NULL);
	const struct prototype *prototype = cached->prototype;
	/* gcc declares the built-in functions that it calls by name alone. */
	bool says_nothing = !prototype->parameter_count && prototype->return_type == type_void();
	return says_nothing ? NULL : prototype;
}
