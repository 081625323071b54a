/* Walking a unit's DIEs, and finding the function that holds an address. */
#include "debuginfo/unit_index.h"

const struct abbreviations *unit_abbreviations(struct unit_state *unit)
{
	struct debuginfo *debuginfo = unit->unit.debuginfo;
	if (unit->abbreviations)
		return unit->abbreviations;
	struct abbreviations_key key = {unit->abbreviation_bytes.bytes, unit_format(&unit->unit)};
	struct abbreviations_entry *entry = table_add(&debuginfo->units->abbreviations, &key, NULL);
	if (!entry->table) {
		entry->table = ARENA_NEW(&debuginfo->arena, struct abbreviations, 1);
		abbreviations_read(entry->table, cursor_of(unit->abbreviation_bytes), key.format);
	}
	return unit->abbreviations = entry->table;
}

struct walk {
	bool (*visit)(void *context, Dwarf_Die *die, unsigned depth);
	void *context;
	Dwarf_CU *unit;
};

static bool visit_for_libdw(void *context, const struct raw_die *die, unsigned depth)
{
	const struct walk *walk = context;
	return walk->visit(walk->context, &(Dwarf_Die){.addr = (void *)die->start, .cu = walk->unit}, depth);
}

static bool walk_raw(struct unit *unit, const Dwarf_Die *root, raw_die_visitor *visit, void *context)
{
	struct die_reader reader = {unit_abbreviations(unit_state_of(unit)), unit_state_of(unit)->bytes};
	const char *damage = die_reader_walk(&reader, root->addr, visit, context);
	if (damage)
		unit_report_damage(unit, damage);
	return !damage;
}

bool die_walk(struct unit *unit, Dwarf_Die *root, bool (*visit)(void *context, Dwarf_Die *die, unsigned depth),
              void *context)
{
	return walk_raw(die_unit(unit->debuginfo, root), root, visit_for_libdw,
	                &(struct walk){visit, context, root->cu});
}

struct indexing {
	struct unit_state *unit;
	range_vec ranges;
};

static bool index_subprogram(void *context, const struct raw_die *raw, __attribute__((unused)) unsigned depth)
{
	struct indexing *indexing = context;
	struct unit_state *unit = indexing->unit;
	int tag = raw->abbreviation->tag;
	if (tag == DW_TAG_subprogram && raw_die_has(raw, KEY_CODE)) {
		Dwarf_Die die = {.addr = (void *)raw->start, .cu = unit->unit.die.cu};
		indexing->ranges.count = 0;
		die_ranges(&unit->unit, &die, &indexing->ranges);
		VEC_EACH (range, &indexing->ranges)
			VEC_PUSH(&unit->subprograms, (struct subprogram_range){*range, die});
	}
	return unit->indexed == INDEXED_ALL || tag == DW_TAG_namespace || tag == DW_TAG_module;
}

/* Of functions that the linker folded into one, the first comes last, where the search finds it. */
static int by_start(const void *left, const void *right)
{
	const struct subprogram_range *a = left, *b = right;
	if (a->range.start.value != b->range.start.value)
		return COMPARE(a->range.start.value, b->range.start.value);
	return COMPARE((uintptr_t)b->die.addr, (uintptr_t)a->die.addr);
}

/* First the functions outside classes and other functions, which are most; the rest only after a miss. */
static void index_more(struct unit_state *unit)
{
	struct indexing indexing = {unit};
	unit->indexed++;
	unit->subprograms.count = 0;
	walk_raw(&unit->unit, &unit->unit.die, index_subprogram, &indexing);
	VEC_SORT(&unit->subprograms, by_start);
	VEC_FREE(&indexing.ranges);
}

struct unit *debuginfo_subprogram_at(struct debuginfo *debuginfo, link_addr address, Dwarf_Die *subprogram)
{
	struct unit *unit = debuginfo_unit_at(debuginfo, address);
	struct unit_state *state = unit_state_of(unit);
	while (unit && !unit->is_broken) {
		const struct subprogram_range *found = VEC_FLOOR(&state->subprograms, range.start.value, address.value);
		if (found && link_range_has(found->range, address)) {
			*subprogram = found->die;
			return unit;
		}
		if (state->indexed == INDEXED_ALL)
			break;
		index_more(state);
	}
	return NULL;
}
