/* From a type's DIE to its node. */
#include "debuginfo/dwarf_types.h"

enum { DIMENSION_LIMIT = 32 };
/* Larger than any address space; it keeps sums of sizes and offsets from overflowing. */
static const uint64_t SIZE_LIMIT = UINT64_C(1) << 56;

static const struct type *read_type(struct debuginfo *debuginfo, Dwarf_Die *die, unsigned depth);

static const struct type *read_target(struct debuginfo *debuginfo, Dwarf_Die *die, unsigned depth)
{
	Dwarf_Attribute attribute;
	Dwarf_Die target;
	if (!die_inherited(debuginfo, die, DW_AT_type, &attribute))
		return type_void();
	if (attribute_die(debuginfo, &attribute, &target))
		return read_type(debuginfo, &target, depth + 1);
	/* A missing dwz file has had its own warning. */
	if (attribute.form != DW_FORM_GNU_ref_alt && attribute.form != DW_FORM_ref_sup4 &&
	    attribute.form != DW_FORM_ref_sup8)
		unit_report_damage(die_unit(debuginfo, die), "a reference to a type leads nowhere");
	return type_void();
}

static struct type_node *new_node(struct unit *unit, Dwarf_Die *die, enum type_kind kind)
{
	struct type_node *node = type_node_new(&unit->debuginfo->types->source, kind);
	node->type.language = unit->types->language;
	node->key = die->addr;
	node->unit = die->cu;
	return node;
}

static struct type_node *new_named(struct unit *unit, Dwarf_Die *die, enum type_kind kind)
{
	struct type_node *node = new_node(unit, die, kind);
	node->name = die_name(unit->debuginfo, die);
	node->type.size = die_number(die, DW_AT_byte_size, 0);
	if (node->type.size > SIZE_LIMIT)
		node->type.size = 0;
	uint64_t alignment = die_number(die, DW_AT_alignment, 0);
	node->alignment = alignment & (alignment - 1) ? 0 : (uint32_t)alignment;
	return node;
}

static struct type_node *read_base(struct unit *unit, Dwarf_Die *die)
{
	uint64_t encoding = die_number(die, DW_AT_encoding, 0);
	bool is_float =
		encoding == DW_ATE_float || encoding == DW_ATE_complex_float || encoding == DW_ATE_decimal_float;
	struct type_node *node = new_named(unit, die, is_float ? TYPE_FLOAT : TYPE_INTEGER);
	node->is_complex = encoding == DW_ATE_complex_float;
	return node;
}

static struct type_node *read_record(struct unit *unit, Dwarf_Die *die, int tag)
{
	struct type_node *node = new_named(unit, die, tag == DW_TAG_union_type ? TYPE_UNION : TYPE_STRUCT);
	node->is_class = tag == DW_TAG_class_type;
	node->type.is_declaration = dwarf_hasattr(die, DW_AT_declaration);
	if (node->type.is_declaration)
		node->type.size = 0;
	return node;
}

static struct type_node *read_pointer(struct unit *unit, Dwarf_Die *die, const char *sign, const struct type *target)
{
	struct type_node *node = new_node(unit, die, TYPE_POINTER);
	const char *name = language_of_type(&node->type)->names_pointers ? die_own_string(die, DW_AT_name) : NULL;
	node->name = name ? name : sign;
	node->type.size = unit->address_size;
	node->type.target = target;
	return node;
}

static struct type_node *read_member_pointer(struct unit *unit, Dwarf_Die *die, const struct type *target)
{
	struct type_node *node = new_node(unit, die, TYPE_INTEGER);
	node->name = "(pointer to member)";
	node->type.size = (uint64_t)unit->address_size * (type_strip(target)->kind == TYPE_FUNCTION ? 2 : 1);
	node->alignment = unit->address_size;
	return node;
}

static struct type_node *read_qualified(struct unit *unit, Dwarf_Die *die, const char *word, const struct type *target)
{
	struct type_node *node = new_node(unit, die, TYPE_QUALIFIED);
	node->name = word;
	node->type.size = target->size;
	node->type.target = target;
	return node;
}

/* A record without a tag finds its typedef in its own unit. Where the typedef lies in another, as type units and dwz
 * have it, the typedef gets a copy with its name. */
static const struct type *name_distant_target(struct type_node *alias, const struct type *target)
{
	const struct type_node *record = type_node_of(target);
	if (!type_is_record(target) || target->is_declaration || record->name || record->unit == alias->unit)
		return target;
	struct type_node *copy = type_node_new(alias->source, target->kind);
	copy->type = *target;
	copy->key = record->key;
	copy->unit = record->unit;
	copy->alignment = record->alignment;
	copy->naming_typedef = alias;
	return &copy->type;
}

static struct type_node *read_typedef(struct unit *unit, Dwarf_Die *die, const struct type *target)
{
	struct type_node *node = new_named(unit, die, TYPE_TYPEDEF);
	node->type.size = target->size;
	node->type.target = name_distant_target(node, target);
	return node;
}

/* 0 where it is open or is known only at run time. */
static uint64_t read_dimension(Dwarf_Die *subrange)
{
	uint64_t count = die_number(subrange, DW_AT_count, UINT64_MAX);
	if (count == UINT64_MAX)
		count = die_number(subrange, DW_AT_upper_bound, UINT64_MAX) + 1 -
		        die_number(subrange, DW_AT_lower_bound, 0);
	return count > SIZE_LIMIT ? 0 : count;
}

static struct type_node *read_array(struct unit *unit, Dwarf_Die *die, const struct type *element)
{
	uint64_t counts[DIMENSION_LIMIT] = {0};
	unsigned dimensions = 0;
	Dwarf_Die child;
	for (int status = dwarf_child(die, &child); status == 0 && dimensions < DIMENSION_LIMIT;
	     status = dwarf_siblingof(&child, &child))
		counts[dimensions++] = read_dimension(&child);
	uint64_t size = element->size;
	if (counts[0] && type_strip(element)->is_declaration)
		size = dwarf_defined_size(type_node_of(type_strip(element)));
	for (unsigned i = dimensions ? dimensions - 1 : 0;; i--) {
		struct type_node *node = new_node(unit, die, TYPE_ARRAY);
		if (__builtin_mul_overflow(size, counts[i], &size) || size > SIZE_LIMIT)
			size = counts[i] = 0;
		node->type.size = size;
		node->type.count = counts[i];
		node->type.target = element;
		node->is_vector = dwarf_hasattr(die, DW_AT_GNU_vector);
		if (i == 0)
			return node;
		element = &node->type;
	}
}

static const struct type *read_derived(struct unit *unit, Dwarf_Die *die, int tag, const struct type *target)
{
	struct type_node *function;
	switch (tag) {
	case DW_TAG_pointer_type:
	case DW_TAG_unspecified_type: /* nullptr_t */
		return &read_pointer(unit, die, "*", target)->type;
	case DW_TAG_reference_type:
		return &read_pointer(unit, die, "&", target)->type;
	case DW_TAG_rvalue_reference_type:
		return &read_pointer(unit, die, "&&", target)->type;
	case DW_TAG_ptr_to_member_type:
		return &read_member_pointer(unit, die, target)->type;
	case DW_TAG_const_type:
		return &read_qualified(unit, die, "const", target)->type;
	case DW_TAG_volatile_type:
		return &read_qualified(unit, die, "volatile", target)->type;
	case DW_TAG_restrict_type:
		return &read_qualified(unit, die, "__restrict", target)->type;
	case DW_TAG_atomic_type:
		return &read_qualified(unit, die, "_Atomic", target)->type;
	case DW_TAG_typedef:
	case DW_TAG_template_alias:
		return &read_typedef(unit, die, target)->type;
	case DW_TAG_array_type:
		return &read_array(unit, die, target)->type;
	case DW_TAG_subroutine_type:
		function = new_node(unit, die, TYPE_FUNCTION);
		function->type.target = target;
		return &function->type;
	default:
		return type_void();
	}
}

static const struct type *make_type(struct unit *unit, Dwarf_Die *die, unsigned depth)
{
	int tag = dwarf_tag(die);
	Dwarf_Die definition;
	if (tag == DW_TAG_invalid) {
		unit_report_damage(unit, "a reference to a type leads nowhere");
		return type_void();
	}
	if ((tag_is_record(tag) || tag == DW_TAG_enumeration_type) &&
	    die_follow(unit->debuginfo, die, DW_AT_signature, &definition))
		return read_type(unit->debuginfo, &definition, depth + 1);
	if (tag_is_record(tag))
		return &read_record(unit, die, tag)->type;
	if (tag == DW_TAG_enumeration_type)
		return &new_named(unit, die, TYPE_ENUM)->type;
	if (tag == DW_TAG_base_type)
		return &read_base(unit, die)->type;
	if (tag == DW_TAG_unspecified_type && unit->types->language != LANGUAGE_CXX)
		return type_void();
	return read_derived(unit, die, tag, read_target(unit->debuginfo, die, depth));
}

static const struct type *read_type(struct debuginfo *debuginfo, Dwarf_Die *die, unsigned depth)
{
	struct unit *unit = die_unit(debuginfo, die);
	struct table *types = &unit_types_of(unit)->types;
	bool added;
	struct type_entry *entry = table_add(types, &die->addr, &added);
	if (entry->type)
		return entry->type;
	if (!added || depth > DIE_DEPTH_LIMIT) {
		unit_report_damage(unit, added ? "a type nests too deeply" : "a type is defined by itself");
		return entry->type = type_void();
	}
	size_t index = table_index(types, entry);
	const struct type *type = make_type(unit, die, depth);
	return ((struct type_entry *)table_at(types, index))->type = type;
}

const struct type *type_at_die(struct debuginfo *debuginfo, Dwarf_Die *die)
{
	return read_type(debuginfo, die, 0);
}

const struct type *die_type(struct debuginfo *debuginfo, Dwarf_Die *die)
{
	return read_target(debuginfo, die, 0);
}

struct type_origin dwarf_type_origin(struct type_node *node)
{
	struct debuginfo *debuginfo = debuginfo_of(node);
	Dwarf_Die die = die_of(node);
	Dwarf_Attribute attribute;
	Dwarf_Word line = 0;
	dwarf_formudata(die_inherited(debuginfo, &die, DW_AT_decl_line, &attribute), &line);
	return (struct type_origin){
		attribute_file(debuginfo, die_inherited(debuginfo, &die, DW_AT_decl_file, &attribute)), (uint32_t)line};
}

void dwarf_report_type_damage(struct type_node *node, const char *cause)
{
	Dwarf_Die die = die_of(node);
	unit_report_damage(die_unit(debuginfo_of(node), &die), cause);
}
