/* A type's name with its scopes. With -gsimple-template-names a template's arguments are only in the entries below
 * it, and are spelled here as clang would have. */
#include "base/compare_text.h"
#include "debuginfo/dwarf_types.h"

#include <inttypes.h>

/* Each level of nested containers doubles a name, and a few bytes of malformed entries could spell without end. */
enum { SPELLED_ENTRY_LIMIT = 2048 };

struct speller {
	struct debuginfo *debuginfo;
	struct arena scratch;
	unsigned depth, entries_left;
};

struct argument_list {
	struct speller *speller;
	const char *text; /* NULL until there is a parameter, even an empty pack. */
};

static const char *spell_scoped(struct speller *speller, Dwarf_Die die, bool *is_typedef);

static const char *spell_target(struct speller *speller, Dwarf_Die *die);

static bool add_parameter(void *context, Dwarf_Die *die, __attribute__((unused)) unsigned depth)
{
	struct argument_list *list = context;
	if (dwarf_tag(die) == DW_TAG_formal_parameter && list->speller->entries_left)
		list->text = arena_format(&list->speller->scratch, "%s%s%s", list->text, *list->text ? ", " : "",
		                          spell_target(list->speller, die));
	return false;
}

static const char *spell_type(struct speller *speller, Dwarf_Die *die)
{
	int tag = dwarf_tag(die);
	const char *mark = tag == DW_TAG_pointer_type            ? "*"
	                   : tag == DW_TAG_reference_type        ? "&"
	                   : tag == DW_TAG_rvalue_reference_type ? "&&"
	                   : tag == DW_TAG_ptr_to_member_type    ? "::*"
	                   : tag == DW_TAG_const_type            ? "const"
	                   : tag == DW_TAG_volatile_type         ? "volatile"
	                                                         : NULL;
	if (tag == DW_TAG_array_type) {
		uint64_t count = type_at_die(speller->debuginfo, die)->count;
		return arena_format(&speller->scratch, "%s[%.0" PRIu64 "]", spell_target(speller, die), count);
	}
	if (tag == DW_TAG_subroutine_type) {
		struct argument_list parameters = {speller, ""};
		die_walk(die_unit(speller->debuginfo, die), die, add_parameter, &parameters);
		return arena_format(&speller->scratch, "%s (%s)", spell_target(speller, die), parameters.text);
	}
	if (!mark)
		return spell_scoped(speller, *die, &(bool){false}) ?: "(anonymous)";
	const char *target = spell_target(speller, die);
	bool is_pointer = *target && strchr("*&", target[strlen(target) - 1]);
	if (!is_pointer && (tag == DW_TAG_const_type || tag == DW_TAG_volatile_type))
		return arena_format(&speller->scratch, "%s %s", mark, target);
	return arena_format(&speller->scratch, "%s%s%s", target, is_pointer ? "" : " ", mark);
}

static const char *spell_target(struct speller *speller, Dwarf_Die *die)
{
	Dwarf_Die target;
	if (!speller->entries_left || speller->depth >= TYPE_DEPTH_LIMIT)
		return "...";
	speller->entries_left--;
	speller->depth++;
	const char *text =
		die_follow(speller->debuginfo, die, DW_AT_type, &target) ? spell_type(speller, &target) : "void";
	speller->depth--;
	return text;
}

static const char *spell_value(struct speller *speller, Dwarf_Die *die)
{
	static const struct {
		const char *type, *suffix;
	} integers[] = {{"int", ""},           {"long", "L"},           {"long long", "LL"},
	                {"unsigned int", "U"}, {"unsigned long", "UL"}, {"unsigned long long", "ULL"}};
	const char *type = spell_target(speller, die);
	uint64_t value = die_number(die, DW_AT_const_value, 0);
	if (strcmp(type, "bool") == 0)
		return value ? "true" : "false";
	const char *number = starts_with(type, "unsigned")
	                             ? arena_format(&speller->scratch, "%" PRIu64, value)
	                             : arena_format(&speller->scratch, "%" PRId64, (int64_t)value);
	for (size_t i = 0; i < COUNT_OF(integers); i++)
		if (strcmp(type, integers[i].type) == 0)
			return arena_format(&speller->scratch, "%s%s", number, integers[i].suffix);
	return arena_format(&speller->scratch, "(%s)%s", type, number);
}

static bool add_argument(void *context, Dwarf_Die *die, __attribute__((unused)) unsigned depth)
{
	struct argument_list *list = context;
	int tag = dwarf_tag(die);
	if (!list->speller->entries_left)
		return false;
	const char *argument = tag == DW_TAG_template_type_parameter    ? spell_target(list->speller, die)
	                       : tag == DW_TAG_template_value_parameter ? spell_value(list->speller, die)
	                       : tag == DW_TAG_GNU_template_template_param
	                               ? die_own_string(die, DW_AT_GNU_template_name)
	                               : NULL;
	bool is_pack = tag == DW_TAG_GNU_template_parameter_pack;
	if (!list->text && (argument || is_pack))
		list->text = "";
	if (argument) {
		list->speller->entries_left -= list->speller->entries_left > 0;
		list->text =
			arena_format(&list->speller->scratch, "%s%s%s", list->text, *list->text ? ", " : "", argument);
	}
	return is_pack;
}

static const char *with_arguments(struct speller *speller, Dwarf_Die *die, const char *name)
{
	struct argument_list arguments = {speller};
	struct unit *unit = die_unit(speller->debuginfo, die);
	if (name && tag_is_record(dwarf_tag(die)) && !strchr(name, '<') &&
	    unit_types_of(unit)->language == LANGUAGE_CXX)
		die_walk(unit, die, add_argument, &arguments);
	if (!arguments.text)
		return name;
	bool nests = *arguments.text && arguments.text[strlen(arguments.text) - 1] == '>';
	return arena_format(&speller->scratch, "%s<%s%s>", name, arguments.text, nests ? " " : "");
}

static bool find_naming_typedef(struct debuginfo *debuginfo, Dwarf_Die *die, Dwarf_Die *alias)
{
	struct unit *unit = die_unit(debuginfo, die);
	for (unsigned part = 0; part < OUTLINE_PART_COUNT; part++) {
		const struct outline *outline = unit_outline(unit, part);
		uint64_t offset = offset_in_unit(unit, die);
		const struct surveyed_typedef *found = table_find(&outline->found.typedefs, &offset);
		if (found) {
			*alias = die_in_unit(unit, found->offset);
			return true;
		}
		/* What lies outside functions takes no name from inside one. */
		const offset_vec *records = &outline->found.records;
		size_t before = sorted_count_at_most(records->items, records->count, sizeof(offset), 0, offset);
		if (before && records->items[before - 1] == offset)
			break;
	}
	return false;
}

/* Moves to the DIE that gives a scope or type its name, and returns that. */
static const char *own_name(struct debuginfo *debuginfo, Dwarf_Die *die, bool *is_typedef)
{
	die_follow(debuginfo, die, DW_AT_signature, die);
	const char *name = die_name(debuginfo, die);
	if (name)
		return name;
	if (dwarf_tag(die) == DW_TAG_namespace)
		return "(anonymous namespace)";
	*is_typedef = find_naming_typedef(debuginfo, die, die);
	return *is_typedef ? die_name(debuginfo, die) : NULL;
}

/* NULL for an anonymous type outside all scopes. */
static const char *spell_scoped(struct speller *speller, Dwarf_Die die, bool *is_typedef)
{
	const char *name = own_name(speller->debuginfo, &die, is_typedef);
	name = with_arguments(speller, &die, name);
	Dwarf_Die parent;
	for (unsigned depth = 0; depth < TYPE_DEPTH_LIMIT && die_parent(speller->debuginfo, &die, &parent); depth++) {
		die = parent;
		const char *scope = own_name(speller->debuginfo, &die, &(bool){false});
		name = arena_format(&speller->scratch, "%s::%s", with_arguments(speller, &die, scope) ?: "(anonymous)",
		                    name ?: "(anonymous)");
	}
	return name;
}

const char *dwarf_qualified_name(struct type_node *node, bool *is_typedef)
{
	enum type_kind kind = node->type.kind;
	if (!type_is_record(&node->type) && kind != TYPE_ENUM && kind != TYPE_TYPEDEF)
		return node->name;
	struct speller speller = {debuginfo_of(node), .entries_left = SPELLED_ENTRY_LIMIT};
	*is_typedef = node->naming_typedef;
	const char *name =
		spell_scoped(&speller, die_of(node->naming_typedef ? node->naming_typedef : node), is_typedef);
	name = name && name != node->name ? arena_string(&node->source->arena, name) : name;
	arena_free(&speller.scratch);
	return name;
}
