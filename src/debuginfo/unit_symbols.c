/* Finding the function or variable that a unit declares for a symbol. A C++ unit declares tens of thousands, with
 * names of hundreds of bytes, and is asked for a few. So only the start of each name is read, until one is asked for.
 */
#include "base/hash.h"
#include "debuginfo/dwarf_types.h"

#include <wchar.h>

enum {
	KEY_LENGTH = 16,        /* Mostly within one cache line. */
	PREFETCH_DISTANCE = 16, /* The names lie all over .debug_str. */
};

static wchar_t key_of(const char *name)
{
	return (wchar_t)hash_bytes(name, strnlen(name, KEY_LENGTH));
}

void outline_make_keys(struct outline *outline)
{
	const struct surveyed_symbol *symbols = outline->found.symbols.items;
	size_t count = outline->found.symbols.count;
	outline->symbol_keys = memory_resize(NULL, count, sizeof(*outline->symbol_keys));
	for (size_t i = 0; i < count; i++) {
		if (i + PREFETCH_DISTANCE < count)
			__builtin_prefetch(symbols[i + PREFETCH_DISTANCE].name);
		outline->symbol_keys[i] = symbols[i].name ? key_of(symbols[i].name) : 0;
	}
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

static const struct outline *named_outline(struct unit *unit)
{
	unit_outline(unit, OUTSIDE_FUNCTIONS);
	struct outline *outline = &unit->types->outlines[OUTSIDE_FUNCTIONS];
	for (size_t i = 0; !outline->has_all_names && i < outline->found.symbols.count; i++) {
		struct surveyed_symbol *symbol = &outline->found.symbols.items[i];
		Dwarf_Die die = die_in_unit(unit, symbol->offset);
		if (!symbol->name && (symbol->name = symbol_of(unit->debuginfo, &die)))
			outline->symbol_keys[i] = key_of(symbol->name);
	}
	outline->has_all_names = true;
	return outline;
}

static struct die_place find_declared(struct unit *unit, const char *name, int tag)
{
	wchar_t key = key_of(name);
	const unit_vec *units = unit_with_imports(unit);
	VEC_EACH (holder, units) {
		const struct outline *outline = named_outline(*holder);
		const wchar_t *keys = outline->symbol_keys, *end = keys + outline->found.symbols.count;
		for (const wchar_t *at = keys; (at = wmemchr(at, key, (size_t)(end - at))); at++) {
			const struct surveyed_symbol *symbol = &outline->found.symbols.items[at - keys];
			Dwarf_Die die = die_in_unit(*holder, symbol->offset);
			if (symbol->name && strcmp(symbol->name, name) == 0 && dwarf_tag(&die) == tag)
				return place_of(&die);
		}
	}
	return (struct die_place){0};
}

bool unit_find_symbol(struct unit *unit, const char *symbol, int tag, Dwarf_Die *die)
{
	uint64_t hash = hash_mix(hash_string(symbol), (uint64_t)tag);
	bool is_new;
	struct symbol_entry *entry = table_add(&unit_types_of(unit)->symbols, &hash, &is_new);
	if (is_new)
		entry->place = find_declared(unit, symbol, tag);
	*die = die_at(entry->place);
	return die->addr != NULL;
}
