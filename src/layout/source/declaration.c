#include "layout/source/declaration.h"

#include "base/compare_text.h"
#include "base/escape.h"
#include "base/memory_stream.h"
#include "layout/source/declaration_source.h"
#include "layout/source/foreign_source.h"
#include "types/short_name.h"

#include <ctype.h>
#include <inttypes.h>

enum { NESTING_LIMIT = 16, NESTED_TYPE_LIMIT = 4096 };

struct writer {
	struct memory_stream written;
	FILE *out;
	struct arena arena;
	struct type_origin origin;
	uint32_t last_line;               /* Of the old declaration, or 0. */
	VEC(const struct type *) defined; /* By what has been written. */
};

static void writer_start(struct writer *writer, const struct type_advice *advice)
{
	const struct type *type = advice->type;
	*writer = (struct writer){.origin = type_declared_at(type),
	                          .last_line = advice->source ? advice->source->last->line : 0};
	writer->out = memory_stream_open(&writer->written);
	VEC_PUSH(&writer->defined, type);
}

static char *writer_finish(struct writer *writer)
{
	arena_free(&writer->arena);
	VEC_FREE(&writer->defined);
	return memory_stream_close(&writer->written);
}

/* A name from debug information must not be able to end its declaration and start other code. */
static const char *as_code(struct writer *writer, const char *text)
{
	char *code = arena_string(&writer->arena, text ? text : "");
	for (char *at = code; *at; at++)
		if (iscntrl((unsigned char)*at) || strchr(";{}#=/%?\\\"", *at))
			*at = '_';
	return code;
}

static const char *keyword_of(const struct type *type)
{
	if (type->kind == TYPE_STRUCT)
		return starts_with(type_name(type), "class ") ? "class" : "struct";
	return type->kind == TYPE_UNION ? "union" : "enum";
}

static bool is_defined(const struct writer *writer, const struct type *type)
{
	VEC_EACH (defined, &writer->defined)
		if (*defined == type)
			return true;
	return false;
}

/* Whether the old declaration holds the definition of the member's type, which the new one must then hold too. */
static bool needs_definition(const struct writer *writer, const struct member *member)
{
	const struct type *type = type_specifier(member->type), *held = member->type;
	if ((!type_is_record(type) && type->kind != TYPE_ENUM) || type->is_declaration ||
	    writer->defined.count > NESTED_TYPE_LIMIT)
		return false;
	if (!type_tag(type))
		return type->language == LANGUAGE_C || strstr(type_bare_name(type), "(anonymous)");
	struct type_origin origin = type_declared_at(type);
	if (is_defined(writer, type) || !origin.file || !writer->origin.file ||
	    strcmp(origin.file, writer->origin.file) != 0 || origin.line < writer->origin.line)
		return false;
	/* What is held by value is complete before the struct ends. */
	while (held->kind == TYPE_ARRAY || held->kind == TYPE_QUALIFIED)
		held = held->target;
	return writer->last_line ? origin.line <= writer->last_line : held == type;
}

static const char *attributes_of(struct writer *writer, const struct type *record, uint64_t alignment)
{
	const char *packed = type_packing(record) == 1 ? " __attribute__((packed))" : "";
	return alignment ? arena_format(&writer->arena, "%s __attribute__((aligned(%" PRIu64 ")))", packed, alignment)
	                 : packed;
}

/* A specifier as source can spell it; NULL where its own name will do. */
static const char *nameable(struct writer *writer, const struct type *type)
{
	static const char unnamed[] = "(anonymous namespace)::";
	if (type->kind == TYPE_FLOAT && starts_with(type_name(type), "complex"))
		return type->size == 8    ? "_Complex float"
		       : type->size == 16 ? "_Complex double"
		                          : "_Complex long double";
	if (type->language != LANGUAGE_CXX)
		return NULL;
	char *name = arena_string(&writer->arena, type_bare_name(type));
	for (char *at; (at = strstr(name, unnamed));)
		memmove(at, at + strlen(unnamed), strlen(at + strlen(unnamed)) + 1);
	return name;
}

static void write_member(struct writer *writer, const struct member *member, uint32_t alignment, unsigned depth);

/* Up to its closing brace. */
static void write_body(struct writer *writer, const struct type *type, unsigned depth)
{
	struct enumerator_list enumerators = type_enumerators(type);
	VEC_EACH (enumerator, &enumerators) {
		text_repeat(writer->out, '\t', depth + 1);
		text_line(writer->out, "%s = %" PRId64 ",", as_code(writer, enumerator->name), enumerator->value);
	}
	struct member_list members = type_members(type);
	VEC_EACH (member, &members) {
		if (!member->is_base && !member->is_vtable_pointer) {
			write_member(writer, member, 0, depth + 1);
			fputc('\n', writer->out);
		}
	}
	text_repeat(writer->out, '\t', depth);
}

static void write_with_definition(struct writer *writer, const struct member *member, unsigned depth)
{
	const struct type *type = type_specifier(member->type);
	/* The specifier's place in the declaration is marked by a character that no keyword holds. */
	AUTO_FREE char *declaration = type_declaration(member->type, member->name ? member->name : "", "@");
	const char *mark = strchr(declaration, '@');
	text_printf(writer->out, "%.*s", (int)(mark - declaration), as_code(writer, declaration));
	if (type->kind == TYPE_ENUM && is_defined(writer, type)) {
		/* Its constants cannot be declared twice. */
		fprintf(writer->out, "__UINT%" PRIu64 "_TYPE__", 8 * type->size);
	} else {
		VEC_PUSH(&writer->defined, type);
		text_line(writer->out, "%s %s%s{", keyword_of(type), as_code(writer, type_tag(type)),
		          type_tag(type) ? " " : "");
		write_body(writer, type, depth);
		bool is_small_enum = type->kind == TYPE_ENUM && type->size < sizeof(int);
		text_printf(writer->out, "}%s",
		            is_small_enum ? " __attribute__((packed))"
		                          : attributes_of(writer, type, type_traits(type).alignment));
	}
	text_put(writer->out, as_code(writer, mark + 1));
}

static void write_member(struct writer *writer, const struct member *member, uint32_t alignment, unsigned depth)
{
	text_repeat(writer->out, '\t', depth);
	if (depth < NESTING_LIMIT && needs_definition(writer, member)) {
		write_with_definition(writer, member, depth);
	} else {
		const struct type *specifier = type_specifier(member->type);
		AUTO_FREE char *declaration =
			type_declaration(member->type, member->name ? member->name : "", nameable(writer, specifier));
		text_put(writer->out, as_code(writer, declaration));
	}
	if (member->bit_size)
		fprintf(writer->out, " : %u", member->bit_size);
	if (member->alignment > type_alignment(member->type) && member->alignment > alignment)
		alignment = member->alignment;
	if (alignment)
		fprintf(writer->out, " __attribute__((aligned(%u)))", alignment);
	fputc(';', writer->out);
}

/* Go's source names a package by the end of its path, and its own not at all. */
static const char *in_go_package(struct writer *writer, const char *name)
{
	const char *record = type_bare_name(writer->defined.items[0]), *written = "";
	size_t own_size = (size_t)(foreign_name(writer->defined.items[0]).text - record);
	while (*name) {
		size_t size = strcspn(name, "*[](), ") ?: 1;
		const char *slash = memrchr(name, '/', size), *start = slash ? slash + 1 : name;
		if (size > own_size && strncmp(name, record, own_size) == 0)
			start = name + own_size;
		name += size;
		written = arena_format(&writer->arena, "%s%.*s", written, (int)(name - start), start);
	}
	return written;
}

static const char *foreign_type_name(struct writer *writer, const struct type *type)
{
	if (type->kind == TYPE_ARRAY && type->language == LANGUAGE_RUST)
		return arena_format(&writer->arena, "[%s; %" PRIu64 "]", foreign_type_name(writer, type->target),
		                    type->count);
	if (type->kind == TYPE_ARRAY)
		return arena_format(&writer->arena, "[%" PRIu64 "]%s", type->count,
		                    foreign_type_name(writer, type->target));
	AUTO_FREE char *name = short_name(type_bare_name(type), SIZE_MAX);
	return as_code(writer, type->language == LANGUAGE_GO ? in_go_package(writer, type_bare_name(type)) : name);
}

static void write_members(struct writer *writer, const struct type *type, const struct proposed_layout *layout)
{
	const char *indent = type->language == LANGUAGE_RUST ? "    " : "\t";
	VEC_EACH (placed, &layout->members) {
		const struct member *member = placed->member;
		if (member && (member->is_base || member->is_vtable_pointer))
			continue;
		struct gap gap = gap_before(type, layout, placed);
		if (gap.size) {
			fputs(indent, writer->out);
			gap_write(writer->out, type, gap);
			fputc('\n', writer->out);
		}
		if (!member)
			continue;
		if (is_foreign(type)) {
			fputs(indent, writer->out);
			text_printf(writer->out, type->language == LANGUAGE_RUST ? "%s: %s," : "%s %s",
			            as_code(writer, member->name ? member->name : "_"),
			            foreign_type_name(writer, member->type));
		} else {
			write_member(writer, member, placed->alignment, 1);
		}
		fputs(placed->is_hot ? " /* hot */\n" : "\n", writer->out);
	}
}

static bool is_plain_data(const struct type *type)
{
	struct member_list members = type_members(type);
	VEC_EACH (member, &members)
		if (member->is_base || member->is_vtable_pointer)
			return false;
	return !type_traits(type).has_other_declarations && !type_arguments(type).count &&
	       strcmp(keyword_of(type), "class") != 0;
}

/* What the struct's own declaration asks for: a member's alignment shows on the struct too. */
static uint64_t own_alignment(const struct type *type, const struct proposed_layout *layout)
{
	uint64_t alignment = layout->alignment ? layout->alignment : type_traits(type).alignment;
	struct member_list members = type_members(type);
	VEC_EACH (member, &members)
		if (member->alignment >= alignment)
			return 0;
	return alignment;
}

static void write_c_struct(struct writer *writer, const struct type *type, const struct proposed_layout *layout)
{
	bool has_typedef_name = !type_tag(type) && !strstr(type_bare_name(type), "(anonymous)");
	uint64_t packing = type_packing(type);
	if (packing > 1)
		fprintf(writer->out, "#pragma pack(push, %" PRIu64 ")\n", packing);
	text_line(writer->out, "%s%s %s%s{", has_typedef_name ? "typedef " : "", keyword_of(type),
	          as_code(writer, type_tag(type)), type_tag(type) ? " " : "");
	write_members(writer, type, layout);
	const char *name = type_bare_name(type), *scope_end = strrchr(name, ':');
	text_line(writer->out, "}%s%s%s;", attributes_of(writer, type, own_alignment(type, layout)),
	          has_typedef_name ? " " : "",
	          has_typedef_name ? as_code(writer, scope_end ? scope_end + 1 : name) : "");
	if (packing > 1)
		fputs("#pragma pack(pop)\n", writer->out);
}

/* Between the head and the tail of the old declaration, which may also declare typedefs and variables. */
static void write_in_old_frame(struct writer *writer, const struct type_advice *advice)
{
	source_put(writer->out, advice->source->keyword);
	if (advice->layout.alignment)
		fprintf(writer->out, " __attribute__((aligned(%u)))", advice->layout.alignment);
	source_put(writer->out, advice->source->head);
	fputc('\n', writer->out);
	write_members(writer, advice->type, &advice->layout);
	source_put(writer->out, advice->source->tail + strspn(advice->source->tail, " \t\n"));
	fputc('\n', writer->out);
}

static void write_named(struct writer *writer, const struct type *type, const struct proposed_layout *layout,
                        const char *suffix)
{
	struct token foreign = foreign_name(type);
	const char *name = is_foreign(type) ? source_between(&writer->arena, foreign.text, token_end(&foreign))
	                   : type_tag(type) ? type_tag(type)
	                                    : type_bare_name(type);
	if (type->language == LANGUAGE_RUST)
		fprintf(writer->out, layout->alignment ? "#[repr(C, align(%u))]\n" : "#[repr(C)]\n", layout->alignment);
	text_line(writer->out, type->language == LANGUAGE_GO ? "type %s%s struct {" : "struct %s%s {",
	          as_code(writer, name), suffix);
	write_members(writer, type, layout);
	text_line(writer->out, "}%s%s", is_foreign(type) ? "" : attributes_of(writer, type, 0),
	          is_foreign(type) ? "" : ";");
}

static void write_outline(struct writer *writer, const struct type *type, const struct proposed_layout *layout)
{
	if (is_foreign(type)) {
		write_named(writer, type, layout, "");
	} else if (is_plain_data(type)) {
		write_c_struct(writer, type, layout);
	} else {
		text_line(writer->out, "// The data members of %s, in place of the old ones:", type_name(type));
		if (layout->alignment)
			fprintf(writer->out, "// Also put alignas(%u) before the name of the class.\n",
			        layout->alignment);
		write_members(writer, type, layout);
	}
}

char *declaration_outline(const struct type_advice *advice)
{
	struct writer writer;
	writer_start(&writer, advice);
	write_outline(&writer, advice->type, &advice->layout);
	return writer_finish(&writer);
}

char *declaration_in_place(const struct type_advice *advice)
{
	struct writer writer;
	writer_start(&writer, advice);
	if (source_can_be_reordered(advice))
		source_write_reordered(writer.out, advice);
	else if (advice->source && !is_foreign(advice->type) && is_plain_data(advice->type))
		write_in_old_frame(&writer, advice);
	else
		write_outline(&writer, advice->type, &advice->layout);
	return writer_finish(&writer);
}

const char *declaration_caveat(const struct type_advice *advice)
{
	if (source_can_be_reordered(advice))
		return NULL;
	if (is_foreign(advice->type))
		return "Its source was not found, or not told from a namesake's, so the declaration comes from debug "
		       "information: carry over the old one's attributes, visibility and comments.";
	return advice->source ? "Its source could not be rearranged, so the declaration comes from debug information: "
	                        "carry over the old one's comments, macros, conditionals and initialisers."
	                      : "Its source was not found, so the declaration comes from debug information: carry over "
	                        "the old one's comments, macros, initialisers and typedef.";
}

char *declaration_of_split(const struct type_advice *advice)
{
	struct writer writer;
	writer_start(&writer, advice);
	write_named(&writer, advice->type, &advice->hot_part, "");
	fputc('\n', writer.out);
	write_named(&writer, advice->type, &advice->cold_part, is_foreign(advice->type) ? "Cold" : "_cold");
	return writer_finish(&writer);
}
