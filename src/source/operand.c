#include "source/operand.h"

#include <stdio.h>

enum {
	POINTER_SIZE = 8,
	/* Tokens of template arguments; it keeps a chain of `<` from taking quadratic time. */
	ARGUMENTS_LIMIT = 64,
	/* Members that are looked at for one name: diamonds of bases multiply them. */
	MEMBER_LIMIT = 1 << 14,
};

struct operand operand_of_type(const struct type *type)
{
	struct operand operand = {0};
	if (!type)
		return operand;
	operand.is_reference = type_is_reference(type_resolve(type));
	for (type = type_resolve(type); type->kind == TYPE_POINTER; type = type_resolve(type->target))
		operand.pointers++;
	operand.type = type;
	operand.size = type->kind == TYPE_VOID ? 1 : type->size; /* GNU C adds bytes to a `void *`. */
	return operand;
}

uint64_t operand_size(struct operand operand)
{
	return operand.pointers ? POINTER_SIZE : operand.size;
}

const char *token_name(const struct token *token, char name[NAME_SIZE])
{
	size_t size = token->size < NAME_SIZE ? token->size : 0;
	memcpy(name, token->text, size);
	name[size] = '\0';
	return name;
}

static const struct member *find_member(const struct type *record, const char *name, uint64_t *offset, unsigned depth,
                                        unsigned *budget)
{
	struct member_list members =
		type_is_record(record) && depth < TYPE_DEPTH_LIMIT ? type_members(record) : (struct member_list){0};
	VEC_EACH (member, &members) {
		*offset = member->offset;
		if (member->name && strcmp(member->name, name) == 0)
			return member;
	}
	*budget -= members.count < *budget ? (unsigned)members.count : *budget;
	VEC_EACH (member, &members) {
		const struct member *inner = member->name || !*budget ? NULL
		                                                      : find_member(type_resolve(member->type), name,
		                                                                    offset, depth + 1, budget);
		if (inner) {
			*offset += member->offset;
			return inner;
		}
	}
	return NULL;
}

const struct member *member_named(const struct type *record, const char *name, uint64_t *offset)
{
	return find_member(record, name, offset, 0, &(unsigned){MEMBER_LIMIT});
}

const struct token *after_template_arguments(const struct token *token)
{
	unsigned depth = 0;
	for (const struct token *at = token; token_is(token, "<") && at - token < ARGUMENTS_LIMIT; at++) {
		if (at->kind == TOKEN_END || (at->kind == TOKEN_SIGN && !token_is_any(at, "< > , * & ::")) ||
		    (token_is(at, "&") && token_is(at + 1, "&")))
			break;
		depth += token_is(at, "<");
		depth -= token_is(at, ">");
		if (!depth)
			return at + 1;
	}
	return token;
}

static const char qualifiers[] = "const volatile restrict __restrict __restrict__ typename _Atomic";

/* `long int` and `long double` are settled by their first word, and by their last. */
static bool read_built_in(const struct token *token, uint64_t *size)
{
	static const struct {
		const char *words;
		uint64_t size;
	} sizes[] = {{"void char bool _Bool", 1}, {"short", 2}, {"float", 4}, {"long", 8}};
	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		if (token_is_any(token, sizes[i].words)) {
			*size = sizes[i].size;
			return true;
		}
	}
	if (token_is(token, "double"))
		*size = *size ? 16 : 8;
	else if (token_is_any(token, "int unsigned signed"))
		*size = *size ? *size : 4;
	else
		return false;
	return true;
}

/* Scopes are passed over: a name that means several records here means none. */
static const struct token *read_named(const struct token *token, const struct names *names, bool is_tag,
                                      struct operand *type, bool *is_sure)
{
	char name[NAME_SIZE];
	for (token += token_is(token, "::"); token->kind == TOKEN_WORD; token++) {
		const struct token *word = token;
		token = after_template_arguments(word + 1);
		if (token_is(token, "::"))
			continue;
		if (!is_tag && names->variable(names->context, token_name(word, name)))
			return NULL;
		/* Only what may end a type's name is worth looking up. */
		bool may_be_type =
			token == word + 1 && (token_is_any(token, "* & ) > ,") || token_is_any(token, qualifiers));
		*type = operand_of_type(may_be_type ? names->type(names->context, token_name(word, name), is_tag)
		                                    : NULL);
		*is_sure |= type->type != NULL;
		return token;
	}
	return NULL;
}

const struct token *type_name_read(const struct token *token, const struct names *names, struct operand *type,
                                   bool *is_sure)
{
	const struct token *first = token;
	*type = (struct operand){0};
	while (token_is_any(token, qualifiers) || read_built_in(token, &type->size))
		token++;
	bool is_tag = token_is_any(token, "struct union class enum");
	*is_sure = token != first || is_tag;
	if (!type->size)
		token = read_named(token + is_tag, names, is_tag, type, is_sure);
	for (; token && (token_is_any(token, "* &") || token_is_any(token, qualifiers)); token++) {
		type->pointers += token->kind == TOKEN_SIGN;
		*is_sure = true;
	}
	return token;
}
