/* One function's scopes, its variables and their locations. */
#include "debuginfo/dwarf_types.h"

typedef VEC(struct location) location_vec;

struct found_variable {
	struct die_place place;
	struct die_place described; /* Its origin, where that gives its name and type. */
	uint32_t scope, order;
	bool is_parameter;
};

struct origin_key {
	const void *origin;
	uint64_t scope;
};

struct origin_entry {
	struct origin_key key;
};

struct found_scope {
	size_t first_range;
	struct origin origin; /* Of a function that has one. */
};

struct reading {
	struct unit *unit;
	struct location_context context;
	struct location frame_base;
	VEC(struct scope) scopes;
	VEC(struct found_scope) found_scopes;
	VEC(struct found_variable) found;
	struct table instantiated; /* The abstract variables that each scope has an instance of. */
	VEC(struct variable) variables;
	location_vec locations;
	range_vec ranges;
	uint32_t scope_at_depth[DIE_DEPTH_LIMIT + 1];
};

static bool indexed_address(void *unit, uint64_t index, uint64_t *value)
{
	return unit_indexed_address(unit, index, value);
}

struct location_context unit_location_context(struct unit *unit)
{
	return (struct location_context){
		.version = unit->version,
		.address_size = unit->address_size,
		.offset_size = unit->offset_size,
		.register_count = unit->debuginfo->host.arch == ARCH_X86_64 ? X86_R15 + 1 : GENERAL_REGISTER_LIMIT,
		.is_split = unit->is_split,
		.base = unit->base,
		.indexed_address = indexed_address,
		.address_shift = unit->debuginfo->host.address_shift,
		.unit = unit,
	};
}

static void add_pieces(const struct location_context *context, struct span expression, struct link_range range,
                       bool is_single, location_vec *locations)
{
	struct location pieces[LOCATION_PIECE_LIMIT];
	size_t count = location_read_expression(context, expression, pieces);
	for (size_t i = 0; i < count; i++) {
		pieces[i].range = range;
		pieces[i].is_single = is_single;
		if (pieces[i].base != LOCATION_THREAD)
			VEC_PUSH(locations, pieces[i]);
	}
}

/* A single location gets each of `ranges`. */
static void read_locations(const struct location_context *context, Dwarf_Die *die, unsigned name,
                           const struct link_range *ranges, size_t range_count, location_vec *locations)
{
	Dwarf_Attribute attribute;
	Dwarf_Block block;
	if (!dwarf_attr(die, name, &attribute))
		return;
	if (dwarf_formblock(&attribute, &block) == 0) {
		for (size_t i = 0; i < range_count; i++)
			add_pieces(context, (struct span){block.data, block.length}, ranges[i], true, locations);
		return;
	}
	struct location_list list = {unit_location_list(context->unit, &attribute), context->base};
	struct link_range range;
	for (struct span expression; location_list_next(context, &list, &range, &expression);)
		add_pieces(context, expression, range, false, locations);
	if (list.cursor.failed)
		unit_report_damage(context->unit, "a location list is malformed");
}

uint8_t parameter_register_at(struct unit *unit, Dwarf_Die *parameter, link_addr entry)
{
	struct location_context context = unit_location_context(unit);
	context.frame_base = &(struct location){.base = LOCATION_CFA};
	AUTO_VEC location_vec locations = {0};
	read_locations(&context, parameter, DW_AT_location, &(struct link_range){entry, entry}, 1, &locations);
	VEC_EACH (at, &locations)
		if (at->range.start.value == entry.value && at->base == LOCATION_REGISTER && at->is_value &&
		    !at->loads && !at->offset && !at->piece_size)
			return at->reg;
	return NO_PARAMETER_REGISTER;
}

static void read_frame_base(struct reading *reading, Dwarf_Die *function)
{
	AUTO_VEC location_vec bases = {0};
	read_locations(&reading->context, function, DW_AT_frame_base, &(struct link_range){0}, 1, &bases);
	if (!bases.count || bases.items->loads)
		return;
	reading->frame_base = *bases.items;
	if (!bases.items->is_single) {
		/* DWARF 2 cannot name the CFA, so gcc lists where it is, starting from the function's entry. */
		bool is_x86 = reading->unit->debuginfo->host.arch == ARCH_X86_64;
		if (bases.items->base != LOCATION_REGISTER || bases.items->reg != (is_x86 ? X86_RSP : ARM64_SP) ||
		    bases.items->offset != (is_x86 ? 8 : 0))
			return;
		reading->frame_base = (struct location){.base = LOCATION_CFA};
	}
	reading->context.frame_base = &reading->frame_base;
}

static bool is_variable(Dwarf_Die *die)
{
	return dwarf_tag(die) == DW_TAG_formal_parameter ||
	       (dwarf_tag(die) == DW_TAG_variable && !dwarf_hasattr(die, DW_AT_declaration));
}

static struct origin describe(struct debuginfo *debuginfo, Dwarf_Die *die)
{
	struct origin described = {die->addr, die_name(debuginfo, die), die_type(debuginfo, die)};
	Dwarf_Die owner;
	if (!is_variable(die) && die_parent(debuginfo, die, &owner) && tag_is_record(dwarf_tag(&owner)))
		described.owner = type_at_die(debuginfo, &owner);
	return described;
}

static struct origin origin_at(struct debuginfo *debuginfo, Dwarf_Die *die)
{
	struct origin *known = table_add(&dwarf_types_of(debuginfo)->origins, &die->addr, NULL);
	if (known->type)
		return *known;
	*known = describe(debuginfo, die);
	AUTO_VEC place_vec variables = {0};
	Dwarf_Die child;
	for (int status = dwarf_child(die, &child); status == 0; status = dwarf_siblingof(&child, &child))
		if (is_variable(&child))
			VEC_PUSH(&variables, place_of(&child));
	known->variables =
		arena_copy(types_arena(debuginfo), variables.items, variables.count, sizeof(struct die_place));
	known->variable_count = variables.count;
	return *known;
}

static uint32_t add_scope(struct reading *reading, Dwarf_Die *die, uint32_t parent)
{
	struct debuginfo *debuginfo = reading->unit->debuginfo;
	struct found_scope found = {reading->ranges.count};
	die_ranges(reading->unit, die, &reading->ranges);
	struct scope scope = {.range_count = (uint32_t)(reading->ranges.count - found.first_range), .parent = parent};
	if (dwarf_tag(die) == DW_TAG_subprogram || dwarf_tag(die) == DW_TAG_inlined_subroutine) {
		Dwarf_Die origin;
		struct origin function = die_follow(debuginfo, die, DW_AT_abstract_origin, &origin)
		                                 ? origin_at(debuginfo, &origin)
		                                 : describe(debuginfo, die);
		scope.name = function.name ? function.name : "(anonymous)";
		scope.return_type = function.type;
		scope.owner = function.owner;
		found.origin = function;
	}
	VEC_PUSH(&reading->scopes, scope);
	VEC_PUSH(&reading->found_scopes, found);
	return (uint32_t)reading->scopes.count - 1;
}

static void note_variable(struct reading *reading, Dwarf_Die *die, struct die_place described, uint32_t scope)
{
	VEC_PUSH(&reading->found,
	         (struct found_variable){place_of(die), described, scope, (uint32_t)reading->found.count,
	                                 dwarf_tag(die) == DW_TAG_formal_parameter});
}

static bool visit_die(void *context, Dwarf_Die *die, unsigned depth)
{
	struct reading *reading = context;
	uint32_t scope = reading->scope_at_depth[depth + 1] = reading->scope_at_depth[depth];
	int tag = dwarf_tag(die);
	Dwarf_Die origin;
	if (is_variable(die)) {
		bool has_origin = die_follow(reading->unit->debuginfo, die, DW_AT_abstract_origin, &origin);
		if (has_origin)
			table_add(&reading->instantiated, &(struct origin_key){origin.addr, scope}, NULL);
		note_variable(reading, die,
		              has_origin && !dwarf_hasattr(die, DW_AT_type) ? place_of(&origin) : (struct die_place){0},
		              scope);
		return false;
	}
	if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block && tag != DW_TAG_try_block &&
	    tag != DW_TAG_catch_block)
		return tag == DW_TAG_GNU_formal_parameter_pack;
	/* A block that names no code has its parent's. */
	if (tag == DW_TAG_inlined_subroutine || dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges))
		reading->scope_at_depth[depth + 1] = add_scope(reading, die, scope);
	return true;
}

/* clang writes no instance of a variable that it optimised out. */
static void note_lost_variables(struct reading *reading, uint32_t scope)
{
	const struct origin *origin = &reading->found_scopes.items[scope].origin;
	for (size_t i = 0; i < origin->variable_count; i++) {
		Dwarf_Die die = die_at(origin->variables[i]);
		if (!table_find(&reading->instantiated, &(struct origin_key){die.addr, scope}))
			note_variable(reading, &die, origin->variables[i], scope);
	}
}

static int by_scope(const void *left, const void *right)
{
	const struct found_variable *a = left, *b = right;
	return a->scope != b->scope ? COMPARE(a->scope, b->scope) : COMPARE(a->order, b->order);
}

static void add_variable(struct reading *reading, const struct found_variable *found, bool has_instance)
{
	struct debuginfo *debuginfo = reading->unit->debuginfo;
	Dwarf_Die die = die_at(found->place), origin = die_at(found->described);
	struct origin described = origin.addr ? origin_at(debuginfo, &origin) : describe(debuginfo, &die);
	const struct scope *scope = &reading->scopes.items[found->scope];
	size_t first = reading->locations.count;
	if (has_instance)
		read_locations(&reading->context, &die, DW_AT_location, scope->ranges, scope->range_count,
		               &reading->locations);
	for (size_t i = first; i < reading->locations.count; i++)
		reading->locations.items[i].variable = (uint32_t)reading->variables.count;
	VEC_PUSH(&reading->variables, (struct variable){described.name ? described.name : "(unnamed)", described.type,
	                                                found->scope, found->is_parameter});
}

static struct function_variables *read_function(struct reading *reading, Dwarf_Die *function)
{
	read_frame_base(reading, function);
	add_scope(reading, function, NO_SCOPE);
	if (!die_walk(reading->unit, function, visit_die, reading))
		return NULL;
	size_t instance_count = reading->found.count;
	for (uint32_t i = 0; i < reading->scopes.count; i++) {
		reading->scopes.items[i].ranges = reading->ranges.items + reading->found_scopes.items[i].first_range;
		note_lost_variables(reading, i);
	}
	VEC_SORT(&reading->found, by_scope);
	VEC_EACH (found, &reading->found)
		add_variable(reading, found, found->order < instance_count);
	struct function_variables parts = {{reading->scopes.items, reading->scopes.count},
	                                   {reading->variables.items, reading->variables.count},
	                                   {reading->locations.items, reading->locations.count}};
	return reading->unit->is_broken ? NULL
	                                : function_variables_copy(&parts, reading->ranges.items, reading->ranges.count);
}

struct function_variables *dwarf_read_variables(struct debuginfo_types *types, link_addr address)
{
	Dwarf_Die function;
	survey_unit_at(types->debuginfo, address);
	struct unit *unit = debuginfo_subprogram_at(types->debuginfo, address, &function);
	if (!unit)
		return NULL;
	struct reading reading = {unit, unit_location_context(unit),
	                          .instantiated = TABLE_OF(struct origin_entry, key)};
	struct function_variables *variables = read_function(&reading, &function);
	VEC_FREE(&reading.scopes);
	VEC_FREE(&reading.found_scopes);
	VEC_FREE(&reading.found);
	table_free(&reading.instantiated);
	VEC_FREE(&reading.variables);
	VEC_FREE(&reading.locations);
	VEC_FREE(&reading.ranges);
	return variables;
}
