/* What lies below a type's DIE: members, bases, variants, template arguments, parameters and enumerators. */
#include "base/compare_text.h"
#include "debuginfo/dwarf_types.h"

struct loading {
	struct debuginfo *debuginfo;
	const struct type_node *node;
	struct type_parts *parts;
	VEC(struct member) members;
	VEC(struct member) discriminants;
	VEC(struct base_class) bases;
	VEC(const struct type *) types;
	VEC(struct enumerator) enumerators;
	int parent_tags[DIE_DEPTH_LIMIT + 1];
};

/* The attributes of a member, read in one pass since there are so many members. */
struct member_attributes {
	Dwarf_Attribute name, type, location, data_bit_offset, bit_offset, bit_size, byte_size, alignment;
	bool is_static, is_artificial, is_virtual;
};

static int take_attribute(Dwarf_Attribute *attribute, void *context)
{
	struct member_attributes *all = context;
	switch (attribute->code) {
	case DW_AT_name:
		all->name = *attribute;
		break;
	case DW_AT_type:
		all->type = *attribute;
		break;
	case DW_AT_data_member_location:
		all->location = *attribute;
		break;
	case DW_AT_data_bit_offset:
		all->data_bit_offset = *attribute;
		break;
	case DW_AT_bit_offset:
		all->bit_offset = *attribute;
		break;
	case DW_AT_bit_size:
		all->bit_size = *attribute;
		break;
	case DW_AT_byte_size:
		all->byte_size = *attribute;
		break;
	case DW_AT_alignment:
		all->alignment = *attribute;
		break;
	default:
		all->is_static |= attribute->code == DW_AT_declaration || attribute->code == DW_AT_external;
		all->is_artificial |= attribute->code == DW_AT_artificial;
		all->is_virtual |= attribute->code == DW_AT_virtuality;
	}
	return DWARF_CB_OK;
}

static uint64_t number_or(Dwarf_Attribute *attribute, uint64_t fallback)
{
	Dwarf_Word value;
	return attribute->code && dwarf_formudata(attribute, &value) == 0 ? value : fallback;
}

/* DWARF 2 has only expressions, which add the offset to the record's address. */
static bool read_offset(Dwarf_Attribute *location, uint64_t *offset)
{
	Dwarf_Block block;
	*offset = 0;
	if (!location->code)
		return true;
	if (dwarf_formblock(location, &block) != 0) {
		/* libdw would take these forms for the offset of a location list. */
		location->code = DW_AT_byte_size;
		return dwarf_formudata(location, offset) == 0;
	}
	struct cursor cursor = cursor_over(block.data, block.length);
	uint8_t opcode = cursor_u8(&cursor);
	*offset = cursor_uleb(&cursor);
	return (opcode == DW_OP_plus_uconst || (opcode == DW_OP_constu && cursor_u8(&cursor) == DW_OP_plus)) &&
	       !cursor.failed && !cursor_left(&cursor);
}

static bool place_member(struct member_attributes *attributes, uint64_t record_size, struct member *member)
{
	uint64_t offset, bit_size = number_or(&attributes->bit_size, 0);
	if (!read_offset(&attributes->location, &offset) || offset > record_size || bit_size > UINT16_MAX)
		return false;
	uint64_t bits = 8 * offset + number_or(&attributes->data_bit_offset, 0);
	/* The older form counts from the high end of a storage unit, and may be negative. */
	if (attributes->bit_offset.code)
		bits += 8 * number_or(&attributes->byte_size, member->type->size) - bit_size -
		        number_or(&attributes->bit_offset, 0);
	member->offset = bits / 8;
	member->bit_offset = bits % 8;
	member->bit_size = (uint16_t)bit_size;
	return member->offset <= record_size;
}

/* Both compilers write: dup, deref, a constant, minus, deref, plus. Any other form gives an offset that no code uses.
 */
static int64_t vtable_offset_in(Dwarf_Attribute *location)
{
	Dwarf_Block block = {0};
	if (location->code)
		dwarf_formblock(location, &block);
	struct cursor cursor = cursor_over(block.data, block.length);
	if (cursor_u16(&cursor) != (DW_OP_dup | DW_OP_deref << 8))
		return INT64_MAX;
	uint8_t opcode = cursor_u8(&cursor);
	uint64_t distance = opcode == DW_OP_constu    ? cursor_uleb(&cursor)
	                    : opcode == DW_OP_const1u ? cursor_u8(&cursor)
	                    : opcode == DW_OP_const2u ? cursor_u16(&cursor)
	                                              : (uint8_t)(opcode - DW_OP_lit0);
	return cursor_u8(&cursor) == DW_OP_minus && distance && distance <= INT32_MAX ? -(int64_t)distance : INT64_MAX;
}

static void add_member(struct loading *loading, Dwarf_Die *die, int parent_tag)
{
	struct member_attributes attributes = {0};
	dwarf_getattrs(die, take_attribute, &attributes, 0);
	loading->parts->traits.has_other_declarations |= attributes.is_static;
	loading->parts->traits.has_virtual_base |= attributes.is_virtual;
	if (attributes.is_static)
		return;
	Dwarf_Die type;
	uint64_t alignment = number_or(&attributes.alignment, 0);
	struct member member = {
		.name = attributes.name.code ? dwarf_formstring(&attributes.name) : NULL,
		.type = attributes.type.code && attribute_die(loading->debuginfo, &attributes.type, &type)
	                        ? type_at_die(loading->debuginfo, &type)
	                        : die_type(loading->debuginfo, die),
		.is_base = dwarf_tag(die) == DW_TAG_inheritance,
		.is_variant = parent_tag == DW_TAG_variant || parent_tag == DW_TAG_variant_part,
		.alignment = alignment & (alignment - 1) ? 0 : (uint32_t)alignment,
	};
	if (member.name && !*member.name)
		member.name = NULL;
	if (member.is_base)
		VEC_PUSH(&loading->bases,
		         (struct base_class){member.type,
		                             attributes.is_virtual ? vtable_offset_in(&attributes.location) : 0});
	if (attributes.is_virtual || !place_member(&attributes, loading->node->type.size, &member))
		return;
	/* gcc and clang spell it differently. */
	member.is_vtable_pointer = attributes.is_artificial && member.name && starts_with(member.name, "_vptr");
	if (member.is_vtable_pointer)
		member.name = "_vptr";
	if (parent_tag == DW_TAG_variant_part) {
		member.name = member.name ? member.name : "(discriminant)";
		VEC_PUSH(&loading->discriminants, member);
	} else {
		VEC_PUSH(&loading->members, member);
	}
}

static void add_enumerator(struct loading *loading, Dwarf_Die *die)
{
	const char *name = die_own_string(die, DW_AT_name);
	if (name)
		VEC_PUSH(&loading->enumerators,
		         (struct enumerator){name, (int64_t)die_number(die, DW_AT_const_value, 0)});
}

static bool load_child(void *context, Dwarf_Die *die, unsigned depth)
{
	struct loading *loading = context;
	int tag = loading->parent_tags[depth + 1] = dwarf_tag(die);
	switch (tag) {
	case DW_TAG_member:
	case DW_TAG_inheritance:
		add_member(loading, die, loading->parent_tags[depth]);
		return false;
	case DW_TAG_template_type_parameter:
	case DW_TAG_formal_parameter:
		VEC_PUSH(&loading->types, die_type(loading->debuginfo, die));
		return false;
	case DW_TAG_unspecified_parameters:
		loading->parts->is_variadic = true;
		return false;
	case DW_TAG_enumerator:
		add_enumerator(loading, die);
		return false;
	case DW_TAG_subprogram:
	case DW_TAG_variable:
	case DW_TAG_typedef:
		loading->parts->traits.has_other_declarations |= !dwarf_hasattr(die, DW_AT_artificial);
		return false;
	default:
		return tag == DW_TAG_variant_part || tag == DW_TAG_variant || tag == DW_TAG_GNU_template_parameter_pack;
	}
}

void dwarf_load_parts(struct type_node *node, struct type_parts *parts)
{
	struct loading loading = {debuginfo_of(node), node, parts};
	struct arena *arena = &node->source->arena;
	Dwarf_Die die = die_of(node);
	die_walk(die_unit(loading.debuginfo, &die), &die, load_child, &loading);
	/* Where a variant's data doubles as the discriminant, the data is the better name, so it comes first. */
	VEC_EACH (discriminant, &loading.discriminants)
		VEC_PUSH(&loading.members, *discriminant);
	VEC_EACH (member, &loading.members)
		member->type =
			dwarf_stored_type(node, (struct type_list){loading.types.items, loading.types.count}, member);
	parts->bases.count = loading.bases.count;
	parts->bases.items = arena_copy(arena, loading.bases.items, loading.bases.count, sizeof(struct base_class));
	parts->members = type_source_keep_members(node->source, loading.members.items, loading.members.count);
	parts->types.count = loading.types.count;
	parts->types.items = arena_copy(arena, loading.types.items, loading.types.count, VEC_ITEM_SIZE(&loading.types));
	parts->enumerators.count = loading.enumerators.count;
	parts->enumerators.items =
		arena_copy(arena, loading.enumerators.items, loading.enumerators.count, sizeof(struct enumerator));
	parts->is_unprototyped = node->type.kind == TYPE_FUNCTION && !dwarf_hasattr(&die, DW_AT_prototyped);
	VEC_FREE(&loading.members);
	VEC_FREE(&loading.discriminants);
	VEC_FREE(&loading.bases);
	VEC_FREE(&loading.types);
	VEC_FREE(&loading.enumerators);
}
