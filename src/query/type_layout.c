#include "query/type_layout.h"

#include <sys/param.h>

/* Past this many rows, only members that have samples are opened. */
enum { COLD_ROW_LIMIT = 1000 };

struct builder {
	const struct profile *profile;
	const struct type *root;
	struct arena *arena;
	VEC(struct layout_row) rows;
};

/* Which member the access goes through at `depth` below `root`, counted from 1; 0 where its path ends before that.
 * Equal types of two binaries have different members, but in the same order. */
static size_t member_number(const struct attribution *attribution, const struct type *root, uint32_t depth)
{
	const struct type *parent = attribution->type;
	bool is_inside = false;
	for (uint32_t i = 0; i < attribution->step_count; i++) {
		const struct field_step *step = &attribution->steps[i];
		is_inside = is_inside || type_same(parent, root);
		if (is_inside && step->member && depth-- == 0)
			return (size_t)(step->member - type_members(parent).items) + 1;
		parent = step->type;
	}
	return 0;
}

struct numbered_tally {
	size_t member_number;
	const struct tally *tally;
};

static int by_member(const void *left, const void *right)
{
	const struct numbered_tally *a = left, *b = right;
	return a->member_number != b->member_number ? COMPARE(a->member_number, b->member_number)
	                                            : COMPARE(a->tally, b->tally);
}

/* Orders the tallies by member, and returns how many have each member number. The caller frees that. */
static size_t *group_by_member(const struct builder *builder, struct tally_list tallies, uint32_t depth,
                               size_t member_count)
{
	size_t *counts = memory_zeroed(member_count + 1, sizeof(*counts));
	AUTO_VEC VEC(struct numbered_tally) numbered = {0};
	VEC_EACH (tally, &tallies) {
		size_t number = member_number(tally_attribution(builder->profile, *tally), builder->root, depth);
		VEC_PUSH(&numbered, (struct numbered_tally){number <= member_count ? number : 0, *tally});
		counts[VEC_LAST(&numbered)->member_number]++;
	}
	VEC_SORT(&numbered, by_member);
	for (size_t i = 0; i < numbered.count; i++)
		tallies.items[i] = numbered.items[i].tally;
	return counts;
}

static const struct type *innermost_element(const struct type *type, unsigned *dimensions)
{
	type = type_resolve(type);
	for (*dimensions = 0; type->kind == TYPE_ARRAY && *dimensions < TYPE_DEPTH_LIMIT; ++*dimensions)
		type = type_resolve(type->target);
	return type;
}

static bool has_virtual_base(const struct type *record)
{
	struct member_list members = type_members(record);
	bool has = type_traits(record).has_virtual_base;
	for (size_t i = 0; !has && i < members.count; i++)
		has = members.items[i].is_base && type_virtual_bases(type_resolve(members.items[i].type)).count;
	return has;
}

/* A base's size counts its virtual bases, which lie elsewhere. */
static uint64_t size_in_place(const struct member *member)
{
	const struct type *type = type_resolve(member->type);
	struct member_list elsewhere = member->is_base ? type_virtual_bases(type) : (struct member_list){0};
	VEC_EACH (base, &elsewhere)
		if (base->offset)
			return base->offset;
	return member->bit_size ? (member->bit_offset + member->bit_size + 7U) / 8 : type->size;
}

static struct layout_row member_row(const struct builder *builder, const struct layout_row *parent,
                                    const struct member *member)
{
	struct layout_row row = {LAYOUT_MEMBER, parent->depth + 1, member, member->type, parent->path};
	row.offset = parent->offset + member->offset;
	row.size = size_in_place(member);
	if (member->name)
		row.path = arena_format(builder->arena, "%s%s%s", parent->path, *parent->path ? "." : "", member->name);
	unsigned dimensions;
	for (innermost_element(member->type, &dimensions); dimensions; dimensions--)
		row.path = arena_format(builder->arena, "%s[]", row.path);
	return row;
}

static void add_gap(struct builder *builder, const struct layout_row *parent, enum layout_row_kind kind, uint64_t start,
                    uint64_t end)
{
	if (start < end)
		VEC_PUSH(&builder->rows, (struct layout_row){kind, parent->depth + 1, .path = parent->path,
		                                             .offset = start, .size = end - start});
}

/* C shows every nested member, as perf does; the insides of C++ and Rust library types would bury the rest. */
static bool opens(const struct builder *builder, const struct layout_row *row, const struct type *record,
                  unsigned dimensions)
{
	if (!type_is_record(record) || row->depth >= FIELD_DEPTH_LIMIT || !type_members(record).count)
		return false;
	if (row->own.count)
		return true;
	bool is_part_of_parent = row->member && !row->member->name && !row->member->is_variant;
	return builder->rows.count < COLD_ROW_LIMIT && !dimensions &&
	       (is_part_of_parent || record->language == LANGUAGE_C);
}

/* It takes no room, though its size is 1. */
static bool is_empty_base(const struct member *member)
{
	for (unsigned depth = 0; member->is_base && depth < TYPE_DEPTH_LIMIT; depth++) {
		const struct type *base = type_resolve(member->type);
		if (!type_is_record(base) || base->size > 1)
			return false;
		if (!type_members(base).count)
			return true;
		member = &type_members(base).items[type_members(base).count - 1];
	}
	return false;
}

static void add_row(struct builder *builder, struct layout_row row);

/* What follows the members: the virtual bases of a complete object, and the padding. */
static void add_rest(struct builder *builder, const struct layout_row *row, const struct type *record, uint64_t covered)
{
	bool is_complete = !row->member || !row->member->is_base;
	struct member_list bases = is_complete ? type_virtual_bases(record) : (struct member_list){0};
	VEC_EACH (base, &bases) {
		struct layout_row inner = member_row(builder, row, base);
		if (inner.offset < covered)
			continue;
		add_gap(builder, row, LAYOUT_HOLE, covered, inner.offset);
		covered = inner.offset + inner.size;
		add_row(builder, inner);
	}
	if (bases.count || !has_virtual_base(record))
		add_gap(builder, row, LAYOUT_PADDING, covered, row->offset + record->size);
}

/* On entry, `row.own` holds all of the row's tallies. */
static void add_row(struct builder *builder, struct layout_row row)
{
	unsigned dimensions;
	const struct type *record = innermost_element(row.type, &dimensions);
	row.heat = heat_of(builder->profile, row.own);
	row.is_open = opens(builder, &row, record, dimensions);
	row.open_size = record->size;
	struct member_list members = row.is_open ? type_members(record) : (struct member_list){0};
	AUTO_FREE size_t *counts = group_by_member(builder, row.own, row.depth, members.count);
	row.own.count = counts[0];
	VEC_PUSH(&builder->rows, row);

	uint64_t covered = row.offset;
	size_t taken = counts[0];
	for (size_t i = 0; i < members.count; i++) {
		if (!counts[i + 1] && is_empty_base(&members.items[i]))
			continue;
		struct layout_row inner = member_row(builder, &row, &members.items[i]);
		if (counts[i + 1])
			inner.own = (struct tally_list){row.own.items + taken, counts[i + 1]};
		taken += counts[i + 1];
		add_gap(builder, &row, LAYOUT_HOLE, covered, inner.offset);
		covered = MAX(covered, inner.offset + inner.size);
		add_row(builder, inner);
	}
	if (row.is_open)
		add_rest(builder, &row, record, covered);
}

void type_lay_out(struct hot_types *types, struct hot_type *type, struct tally_list tallies)
{
	struct builder builder = {types->slice->profile, type->type, &types->arena};
	add_row(&builder,
	        (struct layout_row){.type = type->type, .path = "", .size = type->type->size, .own = tallies});
	type->rows.items = arena_copy(&types->arena, builder.rows.items, builder.rows.count, sizeof(struct layout_row));
	type->rows.count = builder.rows.count;
	VEC_FREE(&builder.rows);
}
