/* Lists a record's arrays once, since an interpreter's state has thousands of members and is asked about often. */
#include "base/lock.h"
#include "base/vec.h"
#include "types/field.h"
#include "types/source.h"

enum { MEMBER_LIMIT = 1 << 16 };

struct listing {
	VEC(struct inner_array) arrays;
	unsigned members_left;
};

static uint64_t innermost_size(const struct type *type)
{
	for (unsigned depth = 0; type->kind == TYPE_ARRAY && depth < TYPE_DEPTH_LIMIT; depth++)
		type = type_resolve(type->target);
	return type->size;
}

static void list_arrays(struct listing *listing, const struct type *record, uint64_t start, unsigned depth)
{
	struct member_list members = type_members(record);
	for (size_t i = 0; i < members.count && listing->members_left; i++) {
		listing->members_left--;
		const struct type *type = type_resolve(members.items[i].type);
		uint64_t offset = start + members.items[i].offset;
		if (type_is_record(type) && depth < FIELD_DEPTH_LIMIT)
			list_arrays(listing, type, offset, depth + 1);
		else if (type->kind == TYPE_ARRAY && innermost_size(type) > 1)
			VEC_PUSH(&listing->arrays, (struct inner_array){offset, innermost_size(type)});
	}
}

struct inner_arrays type_inner_arrays(const struct type *record)
{
	struct type_node *node = type_node_of(record);
	if (!type_is_record(record))
		return (struct inner_arrays){0};
	if (node->inner_arrays)
		return *node->inner_arrays;
	struct listing listing = {.members_left = MEMBER_LIMIT};
	list_arrays(&listing, record, 0, 0);
	HOLD_LOCK(node->source->lock);
	struct inner_arrays *kept = ARENA_NEW(&node->source->arena, struct inner_arrays, 1);
	kept->count = listing.members_left ? listing.arrays.count : 0;
	kept->items = arena_copy(&node->source->arena, listing.arrays.items, kept->count, sizeof(*kept->items));
	VEC_FREE(&listing.arrays);
	node->inner_arrays = kept;
	return *kept;
}
