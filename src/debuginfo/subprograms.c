/* Walking a unit's DIEs, and finding the function that holds an address. */
#include "debuginfo/unit_index.h"

struct walk {
	bool (*visit)(void *context, Dwarf_Die *die, unsigned depth);
	void *context;
	const uint8_t *limit; /* The end of the unit. */
	const char *damage;
};

static bool is_null_entry(const Dwarf_Die *die)
{
	return *(const uint8_t *)die->addr == 0;
}

/* Leaves in `*end` where the null entry after the last child is, or NULL. dwarf_siblingof() would read a subtree once
 * for each of its ancestors where there is no DW_AT_sibling, so the walk steps over that entry itself. */
static bool walk_children(struct walk *walk, Dwarf_Die *parent, unsigned depth, uint8_t **end)
{
	Dwarf_Die die, next;
	*end = NULL;
	int status = dwarf_child(parent, &die);
	while (status == 0) {
		uint8_t *children_end = NULL;
		if (dwarf_tag(&die) == DW_TAG_invalid || depth >= DIE_DEPTH_LIMIT) {
			walk->damage =
				depth >= DIE_DEPTH_LIMIT ? "it nests too deeply" : "an entry has no abbreviation";
			return false;
		}
		if (walk->visit(walk->context, &die, depth) && !walk_children(walk, &die, depth + 1, &children_end))
			return false;
		if (children_end && children_end + 1 < walk->limit) {
			next = (Dwarf_Die){.addr = children_end + 1, .cu = die.cu};
			status = is_null_entry(&next);
		} else {
			next.addr = NULL;
			status = dwarf_siblingof(&die, &next);
		}
		if (status == 0 && next.addr <= die.addr)
			status = -1;
		if (status == 1)
			*end = next.addr;
		die = next;
	}
	if (status < 0)
		walk->damage = "its tree of entries is broken";
	return status > 0;
}

bool die_walk(struct unit *unit, Dwarf_Die *root, bool (*visit)(void *context, Dwarf_Die *die, unsigned depth),
              void *context)
{
	struct span section = unit_state_of(unit)->dies;
	struct cursor units = cursor_of(section);
	uint8_t offset_size, *end;
	cursor_seek(&units, dwarf_dieoffset(&unit->die) - dwarf_cuoffset(&unit->die));
	take_length_prefixed(&units, &offset_size);
	struct walk walk = {visit, context, units.at};
	if (walk_children(&walk, root, 0, &end))
		return true;
	unit_report_damage(unit, walk.damage);
	return false;
}

struct indexing {
	struct unit_state *unit;
	range_vec ranges;
};

static bool index_subprogram(void *context, Dwarf_Die *die, __attribute__((unused)) unsigned depth)
{
	struct indexing *indexing = context;
	struct unit_state *unit = indexing->unit;
	int tag = dwarf_tag(die);
	if (tag == DW_TAG_subprogram && (dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges))) {
		indexing->ranges.count = 0;
		die_ranges(&unit->unit, die, &indexing->ranges);
		VEC_EACH (range, &indexing->ranges)
			VEC_PUSH(&unit->subprograms, (struct subprogram_range){*range, *die});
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
	die_walk(&unit->unit, &unit->unit.die, index_subprogram, &indexing);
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
