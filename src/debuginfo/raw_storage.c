/* Containers keep a value that may not exist yet in bytes of its size. Such a member is given the value's type. */
#include "debuginfo/dwarf_types.h"

/* `aligned_storage<>::type` is a union around bytes, and boost wraps that twice more. */
enum { WRAPPER_LIMIT = 3 };

static bool is_bytes(const struct type *type)
{
	const struct type *element = type->kind == TYPE_ARRAY ? type_strip(type->target) : type;
	return type->kind == TYPE_ARRAY && element->size == 1 &&
	       (element->kind == TYPE_INTEGER || element->kind == TYPE_ENUM);
}

/* Whether a record is nothing but bytes, and whatever overlays them to align them. It is read from its DIE, since
 * loading members here could come back to the record that is being loaded. */
static bool wraps_bytes(struct debuginfo *debuginfo, const struct type *type, unsigned depth, bool *is_aligned)
{
	if (!type_is_record(type) || type->is_declaration || depth == WRAPPER_LIMIT)
		return false;
	*is_aligned |= type->kind == TYPE_UNION || type_node_of(type)->alignment;
	Dwarf_Die die = die_of(type_node_of(type)), child;
	bool has_bytes = false;
	unsigned members = 0;
	for (int status = dwarf_child(&die, &child); status == 0; status = dwarf_siblingof(&child, &child)) {
		if (dwarf_tag(&child) != DW_TAG_member || dwarf_hasattr(&child, DW_AT_declaration))
			continue;
		const struct type *member = type_strip(die_type(debuginfo, &child));
		if (++members > (type->kind == TYPE_UNION ? 2U : 1U))
			return false;
		/* A union that has the value as a member says so itself. */
		if (type_is_record(member) && member->size == type->size && type->kind == TYPE_UNION &&
		    type_tag(member))
			return false;
		*is_aligned |= dwarf_hasattr(&child, DW_AT_alignment);
		has_bytes |=
			member->size && (is_bytes(member) || wraps_bytes(debuginfo, member, depth + 1, is_aligned));
	}
	return has_bytes;
}

static const struct type *first_argument(struct debuginfo *debuginfo, const struct type *record)
{
	Dwarf_Die die = die_of(type_node_of(record)), child;
	for (int status = dwarf_child(&die, &child); status == 0; status = dwarf_siblingof(&child, &child))
		if (dwarf_tag(&child) == DW_TAG_template_type_parameter)
			return die_type(debuginfo, &child);
	return NULL;
}

/* The one argument that fills `size` bytes, alone or as an array. An allocator or a hasher has one byte. */
static const struct type *filling_argument(struct type_list arguments, uint64_t size)
{
	const struct type *found = NULL;
	VEC_EACH (argument, &arguments) {
		uint64_t each = type_strip(*argument)->size;
		if (each <= 1 || (found && type_strip(found) == type_strip(*argument)))
			continue;
		if (found || size % each)
			return NULL;
		found = *argument;
	}
	return found;
}

const struct type *dwarf_stored_type(const struct type_node *owner, struct type_list arguments,
                                     const struct member *member)
{
	struct debuginfo *debuginfo = debuginfo_of(owner);
	const struct type *storage = type_strip(member->type);
	if (member->is_base || !language_of_type(&owner->type)->has_raw_storage)
		return member->type;
	const struct type *value =
		library_role_of(storage) == LIBRARY_RAW_STORAGE ? first_argument(debuginfo, storage) : NULL;
	if (value)
		return value;
	/* Bytes that nobody aligned are text or padding. */
	bool is_aligned = member->alignment > 1 || type_node_of(member->type)->alignment;
	value = storage->size ? filling_argument(arguments, storage->size) : NULL;
	if (!value || !(is_bytes(storage) || wraps_bytes(debuginfo, storage, 0, &is_aligned)) || !is_aligned ||
	    member->alignment > type_strip(value)->size)
		return member->type;
	uint64_t count = storage->size / type_strip(value)->size;
	if (count == 1)
		return value;
	struct type_node *array = type_node_new(owner->source, TYPE_ARRAY);
	array->type = (struct type){.kind = TYPE_ARRAY,
	                            .language = owner->type.language,
	                            .size = storage->size,
	                            .target = value,
	                            .count = count};
	return &array->type;
}
