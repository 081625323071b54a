/* Finds records that contain themselves, which only malformed input has. A walk over their members would not end. */
#include "base/vec.h"
#include "types/source.h"

enum { RECORD_NESTING_LIMIT = 512 };

/* The record that a member is, or is an array of; or NULL. */
static const struct type *record_in(const struct member *member)
{
	const struct type *type = type_strip(member->type);
	while (type->kind == TYPE_ARRAY)
		type = type_strip(type->target);
	return type_is_record(type) ? type : NULL;
}

static bool nesting_ends(const struct type *record, unsigned depth)
{
	struct type_node *node = type_node_of(record);
	if (node->nesting != NESTING_UNKNOWN || depth > RECORD_NESTING_LIMIT)
		return node->nesting == NESTING_ENDS;
	node->nesting = NESTING_ENDLESS; /* For whoever comes back here before the walk is over. */
	VEC_EACH (member, &type_stored_parts_locked(record)->members)
		if (record_in(member) && !nesting_ends(record_in(member), depth + 1))
			return false;
	node->nesting = NESTING_ENDS;
	return true;
}

/* Every cycle has a member that is no smaller than its record, so the others need not be loaded. */
bool type_nests_endlessly_locked(const struct type *type)
{
	VEC_EACH (member, &type_stored_parts_locked(type)->members) {
		const struct type *inner = record_in(member);
		if (inner && inner->size >= type->size && !nesting_ends(inner, 0))
			return true;
	}
	return false;
}
