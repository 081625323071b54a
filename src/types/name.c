/* Spelling types. */
#include "base/lock.h"
#include "types/language.h"
#include "types/source.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

/* Function types nest, and a few bytes of them could spell without end. */
enum { SPELLED_PARAMETER_LIMIT = 256 };

/* Rust names its pointers. */
static bool is_derived(const struct type *type)
{
	if (type->kind == TYPE_POINTER)
		return !language_of_type(type)->names_pointers || !strcmp(type_node_of(type)->name, "*");
	return type->kind == TYPE_ARRAY || type->kind == TYPE_FUNCTION || type->kind == TYPE_QUALIFIED;
}

const struct type *type_specifier(const struct type *type)
{
	while (is_derived(type))
		type = type->target;
	return type;
}

static const char *keyword_of(const struct type_node *node)
{
	switch (node->type.kind) {
	case TYPE_STRUCT:
		return node->is_class ? "class " : "struct ";
	case TYPE_UNION:
		return "union ";
	case TYPE_ENUM:
		return "enum ";
	default:
		return "";
	}
}

static const char *declare(struct arena *scratch, const struct type *type, const char *declarator,
                           const char *specifier, unsigned *budget);

static const char *parameter_list(struct arena *scratch, const struct type *function, unsigned *budget)
{
	const struct type_parts *parts = type_parts_locked(function);
	if (!parts->types.count)
		return parts->is_unprototyped || !language_of_type(function)->spells_void ? "" : "void";
	const char *list = "";
	size_t spelled = 0;
	for (; spelled < parts->types.count && *budget; spelled++) {
		--*budget;
		list = arena_format(scratch, "%s%s%s", list, spelled ? ", " : "",
		                    declare(scratch, parts->types.items[spelled], "", NULL, budget));
	}
	return parts->is_variadic || spelled < parts->types.count ? arena_format(scratch, "%s, ...", list) : list;
}

static const char *add_suffix(struct arena *scratch, const struct type *type, const char *declarator, unsigned *budget)
{
	if (*declarator == '*' || *declarator == '&')
		declarator = arena_format(scratch, "(%s)", declarator);
	if (type->kind == TYPE_FUNCTION)
		return arena_format(scratch, "%s(%s)", declarator, parameter_list(scratch, type, budget));
	return type->count ? arena_format(scratch, "%s[%" PRIu64 "]", declarator, type->count)
	                   : arena_format(scratch, "%s[]", declarator);
}

static const char *declare(struct arena *scratch, const struct type *type, const char *declarator,
                           const char *specifier, unsigned *budget)
{
	const char *qualifiers = "";
	for (; is_derived(type); type = type->target) {
		const char *word = type_node_of(type)->name;
		if (type->kind == TYPE_QUALIFIED) {
			if (!strstr(qualifiers, word))
				qualifiers = arena_format(scratch, "%s%s ", qualifiers, word);
		} else if (type->kind == TYPE_POINTER) {
			int length = (int)strlen(qualifiers) - (*qualifiers && !*declarator);
			declarator = arena_format(scratch, "%s%.*s%s", word, length, qualifiers, declarator);
			qualifiers = "";
		} else {
			declarator = add_suffix(scratch, type, declarator, budget);
		}
	}
	return arena_format(scratch, "%s%s%s%s", qualifiers, specifier ? specifier : type_names_locked(type)->full,
	                    *declarator && *declarator != '[' ? " " : "", declarator);
}

const struct type_names *type_names_locked(const struct type *type)
{
	struct type_node *node = type_node_of(type);
	if (node->names)
		return node->names;
	struct arena *arena = &node->source->arena;
	struct type_names *names = ARENA_NEW(arena, struct type_names, 1);
	if (is_derived(type)) {
		AUTO_ARENA struct arena scratch = {0};
		unsigned budget = SPELLED_PARAMETER_LIMIT;
		names->bare = names->full = arena_string(arena, declare(&scratch, type, "", NULL, &budget));
	} else {
		bool is_typedef = false;
		const char *name = node->source->qualified_name(node, &is_typedef), *keyword = keyword_of(node);
		names->bare = name ? name : "(anonymous)";
		names->full = is_typedef || !*keyword ? names->bare : arena_format(arena, "%s%s", keyword, names->bare);
	}
	node->names = names;
	return names;
}

static const struct type_names *names_of(const struct type *type)
{
	struct type_node *node = type_node_of(type);
	const struct type_names *names = atomic_load_explicit(&node->names, memory_order_acquire);
	if (names)
		return names;
	HOLD_LOCK(node->source->lock);
	return type_names_locked(type);
}

const char *type_name(const struct type *type)
{
	return names_of(type)->full;
}

const char *type_bare_name(const struct type *type)
{
	return names_of(type)->bare;
}

char *type_declaration(const struct type *type, const char *name, const char *specifier)
{
	AUTO_ARENA struct arena scratch = {0};
	unsigned budget = SPELLED_PARAMETER_LIMIT;
	struct type_source *source = type_node_of(type)->source;
	if (!source)
		return string_copy(declare(&scratch, type, name, specifier, &budget));
	HOLD_LOCK(source->lock);
	return string_copy(declare(&scratch, type, name, specifier, &budget));
}
