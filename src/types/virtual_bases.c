/* Where virtual bases lie. Debug information only says how to ask the vtable, so this follows the Itanium C++ ABI. */
#include "base/lock.h"
#include "base/vec.h"
#include "types/source.h"

#include <sys/param.h>

/* Bases that are visited: diamonds, and malformed input, multiply the paths to one. */
enum { VISIT_LIMIT = 1024 };

struct listing {
	VEC(struct member) bases;
	unsigned visits;
};

static bool is_listed(const struct listing *listing, const struct type *type)
{
	VEC_EACH (base, &listing->bases) {
		if (type_same(base->type, type))
			return true;
	}
	return false;
}

/* Depth first and in the order of declaration, each once. */
static void list_virtual_bases(struct listing *listing, const struct type *record)
{
	VEC_EACH (base, &type_parts(record)->bases) {
		const struct type *type = type_resolve(base->type);
		if (listing->visits++ >= VISIT_LIMIT)
			return;
		if (base->vtable_offset && !is_listed(listing, type))
			VEC_PUSH(&listing->bases, (struct member){.type = type, .is_base = true});
		list_virtual_bases(listing, type);
	}
}

/* Where the data of a class ends, without its virtual bases. What follows may use its padding, unless it is plain. */
static uint64_t data_end(const struct type *record, unsigned depth)
{
	const struct type_parts *parts = type_parts(record);
	bool is_plain = !parts->traits.has_other_declarations && !parts->bases.count;
	uint64_t end = 0;
	VEC_EACH (member, &parts->members) {
		const struct type *type = type_resolve(member->type);
		uint64_t size = member->bit_size ? (member->bit_offset + member->bit_size + 7U) / 8
		                : member->is_base && depth < TYPE_DEPTH_LIMIT ? data_end(type, depth + 1)
		                                                              : type->size;
		end = MAX(end, member->offset + size);
		is_plain &= !member->is_vtable_pointer;
	}
	return is_plain && end && depth ? record->size : end;
}

static bool is_only_a_vtable_pointer(const struct type *record)
{
	for (unsigned depth = 0; depth < TYPE_DEPTH_LIMIT && data_end(record, 0) == sizeof(uint64_t); depth++) {
		const struct member *last = VEC_LAST(&type_parts(record)->members);
		if (!last->is_base)
			return last->is_vtable_pointer;
		record = type_resolve(last->type);
	}
	return false;
}

/* Whether that gives the record its size. Bases that take no room of their own get the offset UINT64_MAX. */
static bool place(const struct type *record, struct listing *listing, bool shares_vtable_pointers)
{
	uint64_t end = data_end(record, 0), alignment = MAX(type_alignment(record), sizeof(uint64_t));
	struct member_list members = type_members(record);
	bool start_is_free = !members.count || members.items->offset;
	VEC_EACH (base, &listing->bases) {
		uint64_t size = data_end(base->type, 1), own_alignment = type_alignment(base->type);
		if (base->type->is_declaration)
			return false;
		base->offset = UINT64_MAX;
		if (is_only_a_vtable_pointer(base->type) && start_is_free) {
			base->offset = 0;
			start_is_free = false;
			end = MAX(end, size);
		} else if (size && !(shares_vtable_pointers && is_only_a_vtable_pointer(base->type))) {
			base->offset = roundup(end, own_alignment);
			end = base->offset + size;
			alignment = MAX(alignment, own_alignment);
		}
	}
	return roundup(end, alignment) == record->size;
}

struct member_list type_virtual_bases(const struct type *record)
{
	struct type_node *node = type_node_of(record);
	if (node->virtual_bases)
		return *node->virtual_bases;
	if (!type_is_record(record) || !type_parts(record)->bases.count)
		return (struct member_list){0};
	struct listing listing = {0};
	list_virtual_bases(&listing, record);
	bool is_placed =
		listing.visits < VISIT_LIMIT && (place(record, &listing, false) || place(record, &listing, true));
	size_t count = 0;
	VEC_EACH (base, &listing.bases) {
		if (is_placed && base->offset != UINT64_MAX)
			listing.bases.items[count++] = *base;
	}
	HOLD_LOCK(node->source->lock);
	struct member_list *kept = ARENA_NEW(&node->source->arena, struct member_list, 1);
	*kept = type_source_keep_members(node->source, listing.bases.items, count);
	VEC_FREE(&listing.bases);
	node->virtual_bases = kept;
	return *kept;
}

const struct type *type_virtual_base_by_vtable(const struct type *record, int64_t vtable_offset)
{
	VEC_EACH (base, &type_parts(record)->bases) {
		if (vtable_offset && base->vtable_offset == vtable_offset)
			return type_resolve(base->type);
	}
	return NULL;
}
