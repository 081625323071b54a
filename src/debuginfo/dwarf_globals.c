/* Variables at fixed places. The search widens step by step, from the user's unit to every function of the binary. */
#include "base/sort.h"
#include "debuginfo/dwarf_types.h"
#include "elf/demangle.h"

/* The linker leaves 0 as the address of what it drops, but the kernel's first per-CPU variable is there. */
static bool is_dropped(struct debuginfo *debuginfo, Dwarf_Die *die, const char *own_name, const struct location *piece)
{
	if (piece->base == LOCATION_THREAD || piece->offset)
		return false;
	const struct symbol *symbol = debuginfo->host.data_at(debuginfo->host.context, (link_addr){0});
	const char *name = own_name || !symbol ? own_name : die_name(debuginfo, die);
	return !symbol || !name || strcmp(symbol->name, name) != 0;
}

/* `own_name` may be NULL. It saves libdw from reading the abbreviations of every unit. */
static void place_variable(struct placed_variables *placed, struct unit *unit, Dwarf_Die *die, const char *own_name,
                           struct span expression)
{
	struct location_context context = unit_location_context(unit);
	struct location pieces[LOCATION_PIECE_LIMIT];
	size_t count = location_read_expression(&context, expression, pieces);
	for (const struct location *piece = pieces; piece < pieces + count; piece++) {
		if ((piece->base != LOCATION_ABSOLUTE && piece->base != LOCATION_THREAD) || piece->is_value ||
		    piece->loads || is_dropped(unit->debuginfo, die, own_name, piece))
			continue;
		__typeof__(placed->statics) *list =
			piece->base == LOCATION_THREAD ? &placed->thread_locals : &placed->statics;
		VEC_PUSH(list, (struct placed_variable){(uint64_t)piece->offset, piece->piece_offset, piece->piece_size,
		                                        place_of(die)});
	}
}

static void place_variables(struct placed_variables *placed, struct unit *unit, const struct outline *outline)
{
	VEC_EACH (offset, &outline->found.variables) {
		Dwarf_Die die = die_in_unit(unit, *offset);
		Dwarf_Attribute attribute;
		Dwarf_Block block;
		if (dwarf_attr(&die, DW_AT_location, &attribute) && dwarf_formblock(&attribute, &block) == 0)
			place_variable(placed, unit, &die, NULL, (struct span){block.data, block.length});
	}
}

static void place_every_variable(struct placed_variables *placed, struct debuginfo *debuginfo,
                                 enum outline_part last_part)
{
	CLEANUP(catalogue_free) struct catalogue whole = {0};
	if (last_part == INSIDE_FUNCTIONS)
		catalogue_read(debuginfo, true, &whole);
	const struct catalogue *catalogue = last_part == INSIDE_FUNCTIONS ? &whole : outer_catalogue(debuginfo);
	VEC_EACH (variable, &catalogue->variables) {
		Dwarf_Die die = catalogued_die(variable->die);
		place_variable(placed, variable->die.unit, &die, variable->name, variable->location);
	}
}

static void sort_variables(struct placed_variables *placed)
{
	VEC_SORT_BY(&placed->statics, start);
	VEC_SORT_BY(&placed->thread_locals, start);
	placed->is_sorted = true;
}

/* Several units may describe an external variable, each in its way, and the first of them counts. */
void place_listed_variables(struct debuginfo *debuginfo, const struct catalogue *catalogue,
                            struct placed_variables *placed)
{
	bool lists_one_unit = name_index_gaps(names_of(debuginfo)).later_definitions;
	VEC_EACH (variable, &catalogue->variables) {
		Dwarf_Die die = catalogued_die(variable->die);
		Dwarf_Attribute attribute;
		if (!lists_one_unit || !die_inherited(debuginfo, &die, DW_AT_external, &attribute))
			place_variable(placed, variable->die.unit, &die, variable->name, variable->location);
	}
	sort_variables(placed);
}

static const struct global *new_global(struct debuginfo *debuginfo, Dwarf_Die *die, enum storage storage,
                                       uint64_t address)
{
	const char *name = die_name(debuginfo, die);
	struct global global = {name ? name : "(unnamed)", die_type(debuginfo, die), storage, address};
	return arena_copy(types_arena(debuginfo), &global, 1, sizeof(global));
}

static uint64_t size_of(const struct placed_variable *variable)
{
	const struct type *type = type_strip(variable->global->type);
	if (variable->piece_size)
		return variable->piece_size;
	return type->is_declaration ? dwarf_defined_size(type_node_of(type)) : type->size;
}

/* An initialiser makes a flexible array longer than its type; then only the symbol tells. */
static const struct global *find_placed(struct debuginfo *debuginfo, struct placed_variables *placed,
                                        enum storage storage, uint64_t address, const struct symbol *symbol)
{
	__typeof__(placed->statics) *list = storage == STORAGE_THREAD ? &placed->thread_locals : &placed->statics;
	struct placed_variable *last = VEC_FLOOR(list, start, address);
	struct placed_variable *before = last && last->start ? VEC_FLOOR(list, start, last->start - 1) : NULL;
	for (struct placed_variable *variable = before ? before + 1 : list->items; last && variable <= last;
	     variable++) {
		Dwarf_Die die = die_at(variable->place);
		if (!variable->global)
			variable->global =
				new_global(debuginfo, &die, storage, variable->start - variable->piece_offset);
		if (address - variable->start < size_of(variable) ||
		    (symbol && symbol->range.start.value == variable->start &&
		     !strcmp(symbol->name, variable->global->name)))
			return variable->global;
	}
	return NULL;
}

static const struct global *find_in_unit(struct unit *unit, enum outline_part part, enum storage storage,
                                         uint64_t address, const struct symbol *symbol)
{
	struct placed_variables *placed = &unit_types_of(unit)->placed[part];
	if (!placed->is_sorted) {
		place_variables(placed, unit, unit_outline(unit, part));
		sort_variables(placed);
	}
	return find_placed(unit->debuginfo, placed, storage, address, symbol);
}

/* Where symbols share an address, a unit that is not listed may have a variable of another name there. */
static const struct global *find_listed(struct debuginfo *debuginfo, uint64_t address, const struct symbol *symbol)
{
	if (symbol->has_aliases || !names_of(debuginfo))
		return NULL;
	AUTO_FREE char *demangled = demangle(symbol->name);
	struct placed_variables placed =
		listed_for_name(debuginfo, name_without_scope(demangled ? demangled : symbol->name)).placed;
	const struct global *global = find_placed(debuginfo, &placed, STORAGE_STATIC, address, symbol);
	return global && global->address == symbol->range.start.value ? global : NULL;
}

static const struct global *find_in_binary(struct debuginfo *debuginfo, enum outline_part last_part,
                                           enum storage storage, uint64_t address, const struct symbol *symbol)
{
	struct placed_variables *placed = &dwarf_types_of(debuginfo)->placed[last_part];
	if (!placed->is_sorted) {
		place_every_variable(placed, debuginfo, last_part);
		sort_variables(placed);
	}
	return find_placed(debuginfo, placed, storage, address, symbol);
}

static const struct global *find_declared(struct debuginfo *debuginfo, link_addr user, const struct symbol *symbol)
{
	struct unit *unit = source_unit_at(debuginfo, user);
	Dwarf_Die die;
	if (!unit || !unit_find_symbol(unit, symbol->name, DW_TAG_variable, &die) ||
	    !dwarf_hasattr(&die, DW_AT_declaration))
		return NULL;
	/* `extern struct opaque x;` and `extern void x;` leave the type to the definition. */
	const struct type *type = type_strip(die_type(debuginfo, &die));
	if (!symbol->is_import && (type->is_declaration || type->kind == TYPE_VOID))
		return NULL;
	struct declared_key key = {die.addr, symbol->range.start.value};
	struct declared_global *declared = table_add(&dwarf_types_of(debuginfo)->declared, &key, NULL);
	if (!declared->global)
		declared->global = new_global(debuginfo, &die, STORAGE_STATIC, key.address);
	return declared->global;
}

/* A function's static variable is "count.1" to gcc and "tick.count" to clang, or has a mangled local name. */
static bool may_be_in_function(const struct symbol *symbol)
{
	return !symbol || strchr(symbol->name, '.') || !strncmp(symbol->name, "_ZZ", 3) ||
	       !strncmp(symbol->name, "_R", 2);
}

/* Even with LTO, gcc gives such a variable a longer name once another unit's code refers to it. */
static bool is_private_to_unit(const struct symbol *symbol)
{
	const char *suffix = symbol ? strchr(symbol->name, '.') : NULL;
	return suffix && !suffix[1 + strspn(suffix + 1, "0123456789")];
}

const struct global *dwarf_global_at(struct debuginfo_types *types, link_addr user, enum storage storage,
                                     uint64_t address, bool is_in_code)
{
	struct debuginfo *debuginfo = types->debuginfo;
	const struct debuginfo_host *host = &debuginfo->host;
	storage = storage == STORAGE_THREAD ? STORAGE_THREAD : STORAGE_STATIC;
	const struct symbol *symbol =
		storage == STORAGE_THREAD ? NULL : host->data_at(host->context, (link_addr){address});
	struct unit *unit = debuginfo_unit_at(debuginfo, user);
	const struct global *global = unit ? find_in_unit(unit, OUTSIDE_FUNCTIONS, storage, address, symbol) : NULL;
	if (!global && symbol)
		global = find_declared(debuginfo, user, symbol);
	if (!global && unit)
		global = find_in_unit(unit, INSIDE_FUNCTIONS, storage, address, symbol);
	/* What has no symbol, such as a literal, is not another unit's variable. */
	if (storage == STORAGE_STATIC && (symbol ? symbol->is_import : host->function_at(host->context, user) != NULL))
		return global;
	if (!global && symbol)
		global = find_listed(debuginfo, address, symbol);
	if (!global)
		global = find_in_binary(debuginfo, OUTSIDE_FUNCTIONS, storage, address, symbol);
	const struct symbol *named = !global && storage == STORAGE_THREAD && host->thread_local_at
	                                     ? host->thread_local_at(host->context, address)
	                                     : symbol;
	if (!global && may_be_in_function(named) && !(is_in_code && unit && is_private_to_unit(symbol)))
		global = find_in_binary(debuginfo, INSIDE_FUNCTIONS, storage, address, symbol);
	return global;
}

const struct type *dwarf_global_named(struct debuginfo_types *types, link_addr user, const char *name)
{
	struct debuginfo *debuginfo = types->debuginfo;
	struct unit *unit = source_unit_at(debuginfo, user);
	Dwarf_Die die;
	if (unit && unit_find_symbol(unit, name, DW_TAG_variable, &die))
		return die_type(debuginfo, &die);
	const struct symbol *symbol = debuginfo->host.symbol_named(debuginfo->host.context, name);
	const struct global *global = symbol && !symbol->is_function ? dwarf_global_at(types, user, STORAGE_STATIC,
	                                                                               symbol->range.start.value, true)
	                                                             : NULL;
	return global ? global->type : NULL;
}
