/* Follows the grammar of the Itanium C++ ABI, section 5.1, and copies what it reads. A constraint adds to the table of
 * back references, so leaving it out would renumber them: the copy spells each one out instead. */
#include "elf/constraints.h"

#include "base/arena.h"
#include "base/compare_text.h"
#include "base/vec.h"

#include <ctype.h>

/* libiberty's stack use follows the length of a name. The other two bound the work on a made-up one. */
enum { RESULT_LIMIT = 16 * 1024, WRITTEN_LIMIT = 4 << 20, DEPTH_LIMIT = 256 };

/* A type, or the parts of a name, which can still be added to. */
struct entity {
	const char *function; /* "Z...E" for a local name. */
	const char *text;
	bool is_name;
};

struct reader {
	const char *at;
	struct arena arena;
	VEC(struct entity) seen; /* What back references count. */
	size_t written;
	unsigned depth;
	bool failed;
};

typedef const char *part_reader(struct reader *reader);
static part_reader read_type, read_expression, read_encoding, read_argument, read_parameter_kind;

static const char *fail(struct reader *reader)
{
	reader->failed = true;
	return reader->at = "";
}

static const char *join(struct reader *reader, const char *first, const char *second)
{
	reader->written += strlen(first) + strlen(second);
	return reader->written > WRITTEN_LIMIT ? fail(reader) : arena_format(&reader->arena, "%s%s", first, second);
}

static bool is_at(const struct reader *reader, const char *text)
{
	return starts_with(reader->at, text);
}

static bool is_at_one_of(const struct reader *reader, size_t offset, const char *letters)
{
	return strnlen(reader->at, offset + 1) > offset && strchr(letters, reader->at[offset]);
}

static bool skip(struct reader *reader, const char *text)
{
	bool is_there = is_at(reader, text);
	reader->at += is_there ? strlen(text) : 0;
	return is_there;
}

static const char *take(struct reader *reader, size_t length)
{
	if (strnlen(reader->at, length) < length)
		return fail(reader);
	reader->at += length;
	return arena_format(&reader->arena, "%.*s", (int)length, reader->at - length);
}

static const char *take_while(struct reader *reader, const char *letters)
{
	return take(reader, strspn(reader->at, letters));
}

static const char *take_through(struct reader *reader, const char *ends)
{
	return take(reader, strcspn(reader->at, ends) + 1);
}

/* `text`, and what is read next. All recursion passes through here. */
static const char *then(struct reader *reader, const char *text, part_reader *read)
{
	const char *part = reader->failed || ++reader->depth > DEPTH_LIMIT ? fail(reader) : read(reader);
	reader->depth -= !reader->failed;
	return join(reader, text, part);
}

static void skip_constraint(struct reader *reader)
{
	if (skip(reader, "Q"))
		then(reader, "", read_expression);
}

static const char *then_until(struct reader *reader, const char *text, part_reader *read, const char *end)
{
	for (skip_constraint(reader); !reader->failed && !skip(reader, end); skip_constraint(reader))
		text = then(reader, text, read);
	return join(reader, text, end);
}

static const char *then_arguments(struct reader *reader, const char *text)
{
	return skip(reader, "I") ? then_until(reader, join(reader, text, "I"), read_argument, "E") : text;
}

static const char *read_identifier(struct reader *reader)
{
	char *end;
	unsigned long length = strtoul(reader->at, &end, 10);
	return isdigit((unsigned char)*reader->at) && length < RESULT_LIMIT
	               ? take(reader, (size_t)(end - reader->at) + length)
	               : fail(reader);
}

static const char *read_simple_name(struct reader *reader)
{
	return then_arguments(reader, read_identifier(reader));
}

static const char *remember(struct reader *reader, const char *type)
{
	VEC_PUSH(&reader->seen, (struct entity){"", type});
	return type;
}

static struct entity read_reference(struct reader *reader)
{
	if (is_at_one_of(reader, 1, "tabsiod"))
		return (struct entity){"", take(reader, 2), true};
	const char *number = take_through(reader, "_");
	size_t index = number[0] && number[1] != '_' ? strtoul(number + 1, NULL, 36) + 1 : 0;
	return index < reader->seen.count ? reader->seen.items[index] : (struct entity){"", fail(reader)};
}

static bool is_at_parameter_kind(const struct reader *reader)
{
	return is_at(reader, "T") && is_at_one_of(reader, 1, "ykntp");
}

static const char *read_operator(struct reader *reader)
{
	if (is_at(reader, "cv"))
		return then(reader, take(reader, 2), read_type);
	bool has_name = is_at(reader, "li") || is_at(reader, "v");
	return has_name ? then(reader, take(reader, 2), read_identifier) : take(reader, 2);
}

static const char *read_lambda(struct reader *reader)
{
	while (is_at_parameter_kind(reader))
		then(reader, "", read_parameter_kind);
	const char *signature = then_until(reader, "Ul", read_type, "E");
	return join(reader, signature, take_through(reader, "_"));
}

static const char *read_unqualified(struct reader *reader)
{
	const char *text;
	while (skip(reader, "W")) { /* The module that it belongs to. */
		skip(reader, "P");
		remember(reader, read_identifier(reader));
	}
	skip(reader, "F"); /* A constrained friend. */
	skip(reader, "L"); /* Internal linkage. */
	if (isdigit((unsigned char)*reader->at))
		text = read_identifier(reader);
	else if (skip(reader, "Ul"))
		text = read_lambda(reader);
	else if (is_at(reader, "Ut"))
		text = take_through(reader, "_");
	else if (skip(reader, "DC"))
		text = then_until(reader, "DC", read_identifier, "E");
	else if (is_at(reader, "CI"))
		text = then(reader, take(reader, 3), read_type);
	else
		text = read_operator(reader); /* Constructors and destructors have two letters too. */
	while (is_at(reader, "B"))
		text = then(reader, join(reader, text, take(reader, 1)), read_identifier);
	return text;
}

static const char *spell(struct reader *reader, struct entity entity, const char *qualifiers)
{
	if (!entity.is_name || (strlen(entity.text) == 2 && entity.text[0] == 'S'))
		return entity.text;
	const char *start = join(reader, join(reader, entity.function, "N"), qualifiers);
	return join(reader, join(reader, start, entity.text), "E");
}

static const char *read_decltype(struct reader *reader)
{
	return then_until(reader, take(reader, 2), read_expression, "E");
}

/* Each of its beginnings can be referred to; the whole only where it is a type. */
static struct entity read_nested(struct reader *reader)
{
	struct entity name = {"", "", true};
	while (!reader->failed && !skip(reader, "E")) {
		if (is_at(reader, "S")) {
			name = read_reference(reader);
			name.is_name = true;
			continue;
		}
		if (is_at(reader, "I"))
			name.text = then_arguments(reader, name.text);
		else if (is_at(reader, "T"))
			name.text = take_through(reader, "_");
		else
			name.text = then(reader, name.text,
			                 is_at(reader, "Dt") || is_at(reader, "DT") ? read_decltype : read_unqualified);
		if (!is_at(reader, "E"))
			VEC_PUSH(&reader->seen, name);
		skip(reader, "M"); /* What follows lies in this member's initialiser. */
	}
	return name;
}

static struct entity read_name(struct reader *reader, const char **qualifiers);

static struct entity read_local(struct reader *reader, const char **qualifiers)
{
	const char *function = then_until(reader, "Z", read_encoding, "E");
	if (is_at(reader, "d") && is_at_one_of(reader, 1, "_0123456789"))
		function = join(reader, function, take_through(reader, "_"));
	if (is_at(reader, "Z"))
		fail(reader);
	struct entity name =
		skip(reader, "s") ? (struct entity){"", join(reader, function, "s")} : read_name(reader, qualifiers);
	name.function = function;
	/* The number that tells it from others of its name is not shown. */
	if (skip(reader, "__"))
		take_through(reader, "_");
	else if (is_at(reader, "_") && is_at_one_of(reader, 1, "0123456789"))
		take(reader, 2);
	return name;
}

static struct entity read_name(struct reader *reader, const char **qualifiers)
{
	*qualifiers = "";
	if (skip(reader, "Z"))
		return read_local(reader, qualifiers);
	if (skip(reader, "N")) {
		skip(reader, "H"); /* It has an explicit object parameter. */
		*qualifiers = take_while(reader, "rVKRO");
		return read_nested(reader);
	}
	bool is_known = is_at(reader, "S") && !is_at(reader, "St");
	struct entity name =
		is_known ? read_reference(reader)
			 : (struct entity){"", then(reader, skip(reader, "St") ? "St" : "", read_unqualified), true};
	if (!is_known && is_at(reader, "I"))
		VEC_PUSH(&reader->seen, name);
	name.text = then_arguments(reader, name.text);
	return name;
}

static const char *read_whole_name(struct reader *reader)
{
	const char *qualifiers;
	struct entity name = read_name(reader, &qualifiers);
	return spell(reader, name, qualifiers);
}

static const char *read_parameter_kind(struct reader *reader)
{
	if (skip(reader, "Tk"))
		then(reader, "", read_whole_name);
	else if (skip(reader, "Tn"))
		then(reader, "", read_type);
	else if (skip(reader, "Tt"))
		then_until(reader, "", read_parameter_kind, "E");
	else if (skip(reader, "Tp"))
		then(reader, "", read_parameter_kind);
	else if (!skip(reader, "Ty"))
		fail(reader);
	return "";
}

static const char *read_argument(struct reader *reader)
{
	if (is_at_parameter_kind(reader))
		return then(reader, read_parameter_kind(reader), read_argument);
	if (is_at(reader, "X"))
		return then_until(reader, take(reader, 1), read_expression, "E");
	if (is_at(reader, "J"))
		return then_until(reader, take(reader, 1), read_argument, "E");
	return is_at(reader, "L") ? read_expression(reader) : read_type(reader);
}

static const char *read_parameter_type(struct reader *reader)
{
	return is_at(reader, "RE") || is_at(reader, "OE") ? take(reader, 1) : read_type(reader);
}

static bool is_at_function_type(const struct reader *reader)
{
	return is_at(reader, "F") || (is_at(reader, "D") && is_at_one_of(reader, 1, "oOwx"));
}

static const char *read_function_type(struct reader *reader)
{
	const char *text = "";
	while (is_at(reader, "D")) {
		bool has_condition = is_at(reader, "DO"), has_types = is_at(reader, "Dw");
		text = join(reader, text, take(reader, 2));
		if (has_condition || has_types)
			text = then_until(reader, text, has_types ? read_type : read_expression, "E");
	}
	return then_until(reader, join(reader, text, take_while(reader, "FY")), read_parameter_type, "E");
}

static const char *read_array_type(struct reader *reader)
{
	const char *start = take(reader, is_at(reader, "A") ? 1 : 2);
	const char *count = is_at_one_of(reader, 0, "_0123456789") ? take_while(reader, "0123456789")
	                                                           : then(reader, "", read_expression);
	return then(reader, join(reader, join(reader, start, count), take(reader, 1)), read_type);
}

/* NULL for a type that is not made of others. */
static const char *read_derived_type(struct reader *reader)
{
	if (is_at_one_of(reader, 0, "rVK")) {
		const char *qualifiers = take_while(reader, "rVK");
		return then(reader, qualifiers, is_at_function_type(reader) ? read_function_type : read_type);
	}
	if (is_at_one_of(reader, 0, "PROCG") || is_at(reader, "Dp"))
		return then(reader, take(reader, is_at(reader, "D") ? 2 : 1), read_type);
	if (is_at(reader, "M"))
		return then(reader, then(reader, take(reader, 1), read_type), read_type);
	if (is_at(reader, "A") || is_at(reader, "Dv"))
		return read_array_type(reader);
	if (is_at(reader, "Dt") || is_at(reader, "DT"))
		return read_decltype(reader);
	if (is_at(reader, "u"))
		return then(reader, take(reader, 1), read_simple_name);
	if (is_at(reader, "U") && is_at_one_of(reader, 1, "123456789"))
		return then(reader, then(reader, take(reader, 1), read_simple_name), read_type);
	if (is_at(reader, "Dk") || is_at(reader, "DK")) { /* A constrained `auto`. */
		then(reader, take(reader, 2), read_whole_name);
		return "Da";
	}
	return is_at_function_type(reader) ? read_function_type(reader) : NULL;
}

static const char *read_type(struct reader *reader)
{
	const char *derived = read_derived_type(reader), *qualifiers;
	if (derived)
		return remember(reader, derived);
	if (is_at(reader, "DF") || is_at(reader, "DB") || is_at(reader, "DU"))
		return take_through(reader, "_bx");
	if (islower((unsigned char)*reader->at) || is_at(reader, "D"))
		return take(reader, is_at(reader, "D") ? 2 : 1);
	if (is_at(reader, "T") && !is_at_one_of(reader, 1, "sue")) {
		bool has_level = is_at(reader, "TL");
		const char *parameter = take_through(reader, "_");
		parameter = remember(reader, has_level ? join(reader, "T", take_through(reader, "_")) : parameter);
		return is_at(reader, "I") ? remember(reader, then_arguments(reader, parameter)) : parameter;
	}
	if (is_at(reader, "T")) /* struct, union or enum */
		take(reader, 2);
	const char *start = reader->at;
	bool is_reference = is_at(reader, "S") && !is_at(reader, "St");
	struct entity name = read_name(reader, &qualifiers);
	if (!is_reference || (!reader->failed && reader->at > start + 2 && reader->at[-1] == 'E'))
		VEC_PUSH(&reader->seen, name);
	return spell(reader, name, "");
}

static const char *read_base_name(struct reader *reader)
{
	if (is_at(reader, "on"))
		return then_arguments(reader, then(reader, take(reader, 2), read_operator));
	if (!is_at(reader, "dn"))
		return read_simple_name(reader);
	const char *start = take(reader, 2);
	return then(reader, start, isdigit((unsigned char)*reader->at) ? read_simple_name : read_type);
}

/* What follows "sr". Here the arguments of a template parameter make no new type to refer to. */
static const char *read_scoped_name(struct reader *reader)
{
	const char *text = take_while(reader, "N");
	bool has_levels = *text || isdigit((unsigned char)*reader->at);
	if (is_at(reader, "T_I"))
		text = then_arguments(reader, join(reader, text, remember(reader, take(reader, 2))));
	else if (!isdigit((unsigned char)*reader->at))
		text = then(reader, text, read_type);
	return then(reader, has_levels ? then_until(reader, text, read_simple_name, "E") : text, read_base_name);
}

static const char *read_literal(struct reader *reader)
{
	if (is_at(reader, "_Z"))
		return then_until(reader, take(reader, 2), read_encoding, "E");
	const char *type = then(reader, "", read_type);
	return join(reader, type, take_through(reader, "E"));
}

static const char *read_requirement(struct reader *reader)
{
	if (skip(reader, "T"))
		return read_type(reader);
	if (!skip(reader, "X"))
		return fail(reader);
	then(reader, "", read_expression);
	skip(reader, "N");
	return skip(reader, "R") ? read_whole_name(reader) : "";
}

/* The codes of expressions, and what follows each. Any other code has two operands. Lower case stands for one part:
 * expression, type, identifier, scoped name, operator, literal, any arguments, or (`_`, `z`) up to _ or E; upper case
 * for a list that ends in E: of expressions, arguments or requirements. `P` and `W` are lists of types and of
 * expressions that end in an underscore, `?` is one expression or a list, and `n` ends a `new`. */
static const struct {
	const char *codes, *parts;
} expression_forms[] = {
	{"pp_ mm_ pp mm ps ng ad de co nt aw sz az te nx sp sZ tw dl da gs", "e"},
	{"qu dX", "eee"},
	{"st at ti", "t"},
	{"sc dc rc cc", "te"},
	{"cl il", "E"},
	{"tl", "tE"},
	{"cv", "t?"},
	{"nw na", "Wtn"},
	{"di", "ie"},
	{"sr", "s"},
	{"sP", "A"},
	{"u", "iA"},
	{"fpT tr", ""},
	{"fp fL0 fL1 fL2 fL3 fL4 fL5 fL6 fL7 fL8 fL9", "_"},
	{"fl fr", "oe"},
	{"fL fR", "oee"},
	{"rq", "R"},
	{"rQ", "PR"},
	{"so", "tez"},
	{"L", "l"},
	{"TL", "__"},
	{"T", "_a"},
};

static const char *then_part(struct reader *reader, const char *text, char part)
{
	static part_reader *const single[128] = {
		['e'] = read_expression,  ['t'] = read_type,     ['i'] = read_identifier,
		['s'] = read_scoped_name, ['o'] = read_operator, ['l'] = read_literal};
	static part_reader *const listed[128] = {['E'] = read_expression,
	                                         ['A'] = read_argument,
	                                         ['R'] = read_requirement,
	                                         ['P'] = read_type,
	                                         ['W'] = read_expression};
	if (single[(int)part])
		return then(reader, text, single[(int)part]);
	if (listed[(int)part])
		return then_until(reader, text, listed[(int)part], part == 'P' || part == 'W' ? "_" : "E");
	if (part == '_' || part == 'z')
		return join(reader, text, take_through(reader, part == '_' ? "_" : "E"));
	if (part == 'a')
		return then_arguments(reader, text);
	if (part == '?' && !is_at(reader, "_"))
		return then(reader, text, read_expression);
	if (part == 'n' && !is_at(reader, "pi"))
		return is_at(reader, "E") ? join(reader, text, take(reader, 1)) : then(reader, text, read_expression);
	return then_until(reader, join(reader, text, take(reader, part == '?' ? 1 : 2)), read_expression, "E");
}

static const char *read_expression(struct reader *reader)
{
	if (isdigit((unsigned char)*reader->at) || is_at(reader, "on") || is_at(reader, "dn"))
		return read_base_name(reader);
	const char *parts = "ee";
	size_t code_length = 2;
	bool is_found = false;
	for (size_t i = 0; i < COUNT_OF(expression_forms) && !is_found; i++) {
		for (const char *code = expression_forms[i].codes; *code && !is_found; code += *code == ' ') {
			size_t length = strcspn(code, " ");
			is_found = strncmp(reader->at, code, length) == 0;
			if (is_found) {
				parts = expression_forms[i].parts;
				code_length = length;
			}
			code += length;
		}
	}
	const char *text = take(reader, code_length);
	for (; *parts; parts++)
		text = then_part(reader, text, *parts);
	return text;
}

/* A function with the types of its parameters, or a variable. */
static const char *read_encoding(struct reader *reader)
{
	const char *text = then(reader, "", read_whole_name);
	while (*reader->at && !is_at_one_of(reader, 0, "EQ."))
		text = then(reader, text, read_type);
	return text;
}

static const char *read_symbol(struct reader *reader)
{
	if (is_at(reader, "Th"))
		return then(reader, take_through(reader, "_"), read_encoding);
	if (is_at(reader, "Tv")) {
		const char *offset = take_through(reader, "_");
		return then(reader, join(reader, offset, take_through(reader, "_")), read_encoding);
	}
	bool is_of_type = is_at(reader, "T") && is_at_one_of(reader, 1, "VTIS");
	return then(reader, take(reader, is_at_one_of(reader, 0, "TG") ? 2 : 0),
	            is_of_type ? read_type : read_whole_name);
}

char *mangled_without_constraints(const char *mangled, bool with_parameters)
{
	struct reader reader = {mangled};
	const char *text = skip(&reader, "_Z") ? then(&reader, "_Z", read_symbol) : fail(&reader);
	while (with_parameters && *reader.at && !is_at_one_of(&reader, 0, "Q."))
		text = then(&reader, text, read_type);
	char *result = reader.failed || strlen(text) > RESULT_LIMIT ? NULL : string_copy(text);
	VEC_FREE(&reader.seen);
	arena_free(&reader.arena);
	return result;
}
