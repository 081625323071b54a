/* Alignment and packing, which debug information leaves to be worked out. */
#include "base/vec.h"
#include "types/source.h"

enum { SCALAR_ALIGNMENT_LIMIT = 16, VISITED_TYPE_LIMIT = 1 << 14 };

struct record_alignment {
	uint64_t natural, packing;
};

struct walk {
	unsigned depth, visited;
};

static uint64_t alignment_of(const struct type *type, struct walk *walk);

/* The highest power of two, up to `limit`, that divides `number`. */
static uint64_t power_dividing(uint64_t number, uint64_t limit)
{
	uint64_t power = number & -number;
	return power && power < limit ? power : limit;
}

static bool straddles_its_type(const struct member *member, uint64_t alignment)
{
	return member->offset % alignment * 8 + member->bit_offset + member->bit_size > member->type->size * 8;
}

static struct record_alignment align_record(const struct type *record, struct walk *walk)
{
	uint64_t natural = 1, granted = UINT64_MAX;
	struct member_list members = type_members(record);
	VEC_EACH (member, &members) {
		uint64_t alignment = alignment_of(member->type, walk);
		if (member->alignment > alignment)
			alignment = member->alignment;
		if (alignment > natural)
			natural = alignment;
		uint64_t found = !member->bit_size                       ? power_dividing(member->offset, alignment)
		                 : straddles_its_type(member, alignment) ? 1
		                                                         : alignment;
		if (found < alignment && found < granted)
			granted = found;
	}
	if (granted != UINT64_MAX || record->size % natural)
		return (struct record_alignment){natural,
		                                 power_dividing(record->size, granted < natural ? granted : natural)};
	return (struct record_alignment){natural, 0};
}

static uint64_t alignment_of(const struct type *type, struct walk *walk)
{
	while (!type_node_of(type)->alignment && !type_node_of(type)->is_vector &&
	       (type->kind == TYPE_TYPEDEF || type->kind == TYPE_QUALIFIED || type->kind == TYPE_ARRAY))
		type = type->target;
	if (type->is_declaration)
		type = type_resolve(type);
	const struct type_node *node = type_node_of(type);
	if (node->alignment)
		return node->alignment;
	if (!type->size && !type_is_record(type))
		return 1;
	if (node->is_vector)
		return power_dividing(type->size, type->size);
	if (!type_is_record(type))
		return power_dividing(node->is_complex ? type->size / 2 : type->size, SCALAR_ALIGNMENT_LIMIT);
	if (walk->depth == TYPE_DEPTH_LIMIT || ++walk->visited > VISITED_TYPE_LIMIT)
		return 1;
	walk->depth++;
	struct record_alignment record = align_record(type, walk);
	walk->depth--;
	return record.packing ? record.packing : record.natural;
}

uint64_t type_alignment(const struct type *type)
{
	return alignment_of(type, &(struct walk){0});
}

uint64_t type_packing(const struct type *record)
{
	return align_record(record, &(struct walk){0}).packing;
}
