#include "source/operand.h"

#include <stdlib.h>

/* Macros wrap each argument in brackets, so expressions nest far deeper than they are written. */
enum { NESTING_LIMIT = 128 };

struct reader {
	const struct token *at, *focus, *focus_end;
	const struct names *names;
	mention_vec *mentions;
	unsigned depth;
};

static const struct operand unknown;

static struct operand read_group(struct reader *reader);
static struct operand read_unary(struct reader *reader);

static int64_t plus_product(int64_t sum, int64_t a, uint64_t b)
{
	return (int64_t)((uint64_t)sum + (uint64_t)a * b);
}

/* Signs of two characters are two tokens. */
static bool is_sign(const struct token *token, const char *sign)
{
	return token->kind == TOKEN_SIGN && token->text[0] == sign[0] &&
	       (!sign[1] ||
	        (token[1].kind == TOKEN_SIGN && token[1].text == token->text + 1 && token[1].text[0] == sign[1]));
}

static struct mention *mention_of(const struct reader *reader, struct operand operand)
{
	return operand.mention ? &reader->mentions->items[operand.mention - 1] : NULL;
}

static bool is_array(struct operand operand)
{
	return !operand.pointers && operand.type && operand.type->kind == TYPE_ARRAY;
}

static bool is_record(struct operand operand)
{
	return operand.type && type_is_record(operand.type) && !operand.type->is_declaration;
}

/* `operand` is now what its mention names, by the tokens from `first` to the reader's. */
static struct operand settle(const struct reader *reader, struct operand operand, const struct token *first)
{
	struct mention *mention = mention_of(reader, operand);
	if (mention) {
		mention->size = operand_size(operand);
		mention->is_aggregate = !operand.pointers && (is_array(operand) || is_record(operand));
		mention->is_untouched = is_array(operand);
		mention->is_focused |= first < reader->focus_end && reader->at > reader->focus;
	}
	return operand;
}

static struct operand element_of(const struct reader *reader, struct operand array, struct operand index)
{
	struct operand element = operand_of_type(array.type->target);
	struct mention *mention = mention_of(reader, array);
	uint64_t size = operand_size(element);
	element.mention = array.mention;
	if (mention && index.is_constant)
		mention->offset = plus_product(mention->offset, index.constant, size);
	else if (mention && (!mention->stride || size < mention->stride))
		mention->stride = (uint32_t)size;
	return element;
}

static struct operand add(struct operand pointer, struct operand index, int sign)
{
	if (!pointer.pointers && index.pointers && sign > 0)
		return add(index, pointer, sign);
	if (index.pointers || is_array(pointer))
		return unknown;
	struct operand pointee = pointer;
	pointee.pointers -= pointer.pointers > 0;
	uint64_t size = pointer.pointers ? operand_size(pointee) : 1;
	pointer.constant = plus_product(pointer.constant, index.constant, (uint64_t)sign * size);
	pointer.is_constant &= index.is_constant;
	pointer.is_element |= pointer.pointers && !index.is_constant;
	pointer.mention = 0;
	return pointer;
}

static struct operand follow(const struct reader *reader, struct operand pointer, struct operand index)
{
	if (is_array(pointer))
		return element_of(reader, pointer, index);
	pointer = add(pointer, index, 1);
	struct operand pointee =
		pointer.pointers ? (struct operand){pointer.type, pointer.size, .pointers = pointer.pointers - 1}
				 : unknown;
	VEC_PUSH(reader->mentions,
	         (struct mention){.record = !pointee.pointers && is_record(pointee) ? pointee.type : NULL,
	                          .bias = pointer.constant,
	                          .is_element = pointer.is_element || !index.is_constant,
	                          .is_cast = pointer.is_cast});
	pointee.mention = reader->mentions->count;
	return pointee;
}

static const struct operand zero = {.is_constant = true};

/* A reference stands for what it refers to. */
static struct operand value_of(const struct reader *reader, const struct type *type)
{
	struct operand value = operand_of_type(type);
	return value.is_reference ? settle(reader, follow(reader, value, zero), reader->focus_end) : value;
}

static void note_written(const struct reader *reader, struct operand operand)
{
	if (operand.mention)
		mention_of(reader, operand)->is_written = true;
}

static struct operand read_call(struct reader *reader, const char *name)
{
	read_group(reader);
	return value_of(reader, reader->names->result(reader->names->context, name));
}

/* `object` is a record, or a pointer or reference to one. The reader is past the member's name. */
static struct operand select_member(struct reader *reader, struct operand object, bool through_pointer,
                                    const char *name)
{
	uint64_t offset;
	bool is_direct = is_record(object) && (object.pointers == 1 || (!object.pointers && !through_pointer));
	if (is_array(object) && through_pointer)
		return select_member(reader, element_of(reader, object, zero), false, name);
	const struct member *member = is_direct ? member_named(object.type, name, &offset) : NULL;
	if (!member && token_is(reader->at, "(")) {
		/* The function may be virtual, and then the object's first word is read. */
		if (object.mention && !object.pointers)
			mention_of(reader, object)->is_untouched = true;
		VEC_PUSH(reader->mentions, (struct mention){.size = sizeof(uint64_t)});
		return read_call(reader, name);
	}
	if (!member) {
		/* An element of unknown type is this member's record, not an access of its own. */
		struct mention *element = through_pointer ? NULL : mention_of(reader, object);
		struct operand owner = operand_of_type(reader->names->owner(reader->names->context, name));
		owner.pointers = 1;
		owner.is_element = element && element->is_element;
		if (element)
			element->is_untouched = true;
		member = is_record(owner) ? member_named(owner.type, name, &offset) : NULL;
		if (!member)
			return unknown;
		object = follow(reader, owner, zero);
		mention_of(reader, object)->is_guessed = true;
	} else if (object.pointers) {
		object = follow(reader, object, zero);
	}
	struct operand selected = operand_of_type(member->type);
	struct mention *mention = mention_of(reader, object);
	selected.mention = object.mention;
	if (mention) {
		mention->offset = plus_product(mention->offset, 1, offset);
		mention->is_bit_field = member->bit_size;
		const char **free_name = mention->names;
		while (*free_name)
			free_name++;
		*free_name = free_name < mention->names + MENTION_NAME_LIMIT ? member->name : NULL;
	}
	return selected;
}

static struct operand cast_to(struct operand type, struct operand value)
{
	type.constant = value.constant;
	type.is_constant = value.is_constant;
	type.is_cast = true;
	return type;
}

/* `offsetof(type, a.b)`, from its bracket. */
static struct operand read_offset_of(struct reader *reader)
{
	struct operand record, offset = zero;
	bool is_sure;
	char name[NAME_SIZE];
	const struct token *token = type_name_read(reader->at + 1, reader->names, &record, &is_sure);
	reader->at = token_skip(reader->at);
	for (; token && token_is_any(token, ", .") && token[1].kind == TOKEN_WORD && is_record(record); token += 2) {
		uint64_t inside;
		const struct member *member = member_named(record.type, token_name(token + 1, name), &inside);
		if (!member)
			return unknown;
		offset.constant = plus_product(offset.constant, 1, inside);
		record = operand_of_type(member->type);
	}
	return token && token_is(token, ")") ? offset : unknown;
}

static struct operand read_word(struct reader *reader)
{
	const struct names *names = reader->names;
	const struct token *word = reader->at++;
	char name[NAME_SIZE];
	struct operand type;
	bool is_sure;
	uint64_t offset;
	if (token_is_any(word, "static_cast reinterpret_cast const_cast dynamic_cast") && token_is(reader->at, "<")) {
		bool is_named = type_name_read(reader->at + 1, names, &type, &is_sure);
		reader->at = after_template_arguments(reader->at);
		return token_is(reader->at, "(") ? cast_to(is_named ? type : unknown, read_group(reader)) : unknown;
	}
	if (token_is_any(word, "offsetof __builtin_offsetof") && token_is(reader->at, "("))
		return read_offset_of(reader);
	const struct type *variable = names->variable(names->context, token_name(word, name));
	if (variable)
		return value_of(reader, variable);
	if (names->own_class && member_named(names->own_class, name, &offset)) {
		struct operand self = operand_of_type(names->own_class);
		self.pointers = 1;
		return settle(reader, select_member(reader, self, true, name), word);
	}
	if (token_is(after_template_arguments(reader->at), "("))
		reader->at = after_template_arguments(reader->at);
	return token_is(reader->at, "(") ? read_call(reader, name) : unknown;
}

static struct operand read_postfixes(struct reader *reader, struct operand operand)
{
	char name[NAME_SIZE];
	for (;;) {
		const struct token *first = reader->at;
		bool is_arrow = is_sign(first, "->");
		if ((is_arrow || token_is(first, ".")) && first[1 + is_arrow].kind == TOKEN_WORD) {
			reader->at += 2 + is_arrow;
			operand = settle(reader,
			                 select_member(reader, operand, is_arrow, token_name(reader->at - 1, name)),
			                 first);
		} else if (token_is(first, "[")) {
			struct operand index = read_group(reader);
			bool is_overloaded = is_record(operand) && !operand.pointers;
			operand = settle(reader, is_overloaded ? unknown : follow(reader, operand, index), reader->at);
		} else if (token_is(first, "(")) {
			read_group(reader);
			operand = operand.type && operand.type->kind == TYPE_FUNCTION
			                  ? operand_of_type(operand.type->target)
			                  : unknown;
		} else if (is_sign(first, "++") || is_sign(first, "--")) {
			reader->at += 2;
			note_written(reader, operand);
			operand.mention = 0;
		} else {
			return operand;
		}
	}
}

/* `(type)`, where what follows shows that it is no expression. */
static bool read_bracketed_type(struct reader *reader, struct operand *type)
{
	bool is_sure;
	const struct token *end =
		token_is(reader->at, "(") ? type_name_read(reader->at + 1, reader->names, type, &is_sure) : NULL;
	if (!end || !token_is(end, ")") || !(is_sure || end[1].kind == TOKEN_WORD || token_is(end + 1, "(")))
		return false;
	reader->at = end + 1;
	return true;
}

static struct operand read_size_of(struct reader *reader)
{
	struct operand measured;
	size_t known = reader->mentions->count;
	if (!read_bracketed_type(reader, &measured))
		measured = read_unary(reader);
	reader->mentions->count = known;
	return (struct operand){.constant = (int64_t)operand_size(measured), .is_constant = operand_size(measured) > 0};
}

/* A pointer to a member is the pointer to its record, and so much further on. */
static struct operand address_of(const struct reader *reader, struct operand object)
{
	struct mention *mention = mention_of(reader, object);
	struct operand address = {object.type, object.size, .pointers = object.pointers + 1};
	if (mention) {
		mention->is_untouched = true;
		address.constant = plus_product(mention->bias, mention->offset, 1);
		address.is_element = mention->is_element || mention->stride;
	}
	return address;
}

static struct operand read_prefixed(struct reader *reader)
{
	const struct token *first = reader->at;
	struct operand operand;
	if (read_bracketed_type(reader, &operand))
		return cast_to(operand, read_unary(reader));
	if (token_is(first, "("))
		return read_postfixes(reader, read_group(reader));
	if (token_is_any(first, "if while for switch return else do case") || token_is(first, "sizeof")) {
		reader->at++;
		if (token_is_any(first, "if while for switch") && token_is(reader->at, "("))
			read_group(reader);
		return token_is(first, "sizeof") ? read_size_of(reader) : read_unary(reader);
	}
	if (first->kind == TOKEN_WORD)
		return read_postfixes(reader, read_word(reader));
	if (first->kind == TOKEN_LITERAL) {
		reader->at++;
		return (struct operand){.constant = (int64_t)strtoull(first->text, NULL, 0), .is_constant = true};
	}
	if (!token_is_any(first, "* & - + ! ~"))
		return unknown;
	bool steps = is_sign(first, "++") || is_sign(first, "--");
	reader->at += 1 + steps;
	operand = read_unary(reader);
	if (steps) {
		note_written(reader, operand);
		return operand;
	}
	if (token_is(first, "*"))
		return is_record(operand) && !operand.pointers
		               ? unknown
		               : settle(reader, follow(reader, operand, zero), reader->at);
	return token_is(first, "&")   ? address_of(reader, operand)
	       : token_is(first, "-") ? add(zero, operand, -1)
	                              : unknown;
}

static struct operand read_unary(struct reader *reader)
{
	if (reader->depth == NESTING_LIMIT)
		return unknown;
	reader->depth++;
	struct operand operand = read_prefixed(reader);
	reader->depth--;
	return operand;
}

static bool is_operator(const struct token *token, const char *signs)
{
	return token_is_any(token, signs) && !token_is(token + 1, "=");
}

static struct operand read_product(struct reader *reader)
{
	struct operand product = read_unary(reader);
	while (is_operator(reader->at, "* / %")) {
		bool multiplies = token_is(reader->at++, "*");
		struct operand factor = read_unary(reader);
		bool is_constant = multiplies && product.is_constant && factor.is_constant;
		product = is_constant ? (struct operand){.constant = plus_product(0, product.constant,
		                                                                  (uint64_t)factor.constant),
		                                         .is_constant = true}
		                      : unknown;
	}
	return product;
}

static struct operand read_sum(struct reader *reader)
{
	struct operand sum = read_product(reader);
	while (is_operator(reader->at, "+ -")) {
		int sign = token_is(reader->at++, "+") ? 1 : -1;
		sum = add(sum, read_product(reader), sign);
	}
	return sum;
}

static bool is_compound_assignment(const struct token *token)
{
	return is_sign(token, "<<") || is_sign(token, ">>")
	               ? token_is(token + 2, "=")
	               : token_is_any(token, "+ - * / % & | ^") && token_is(token + 1, "=");
}

/* Up to a closing bracket. A list, a choice and a block have the value of their last part; other operators give
 * numbers. */
static struct operand read_sequence(struct reader *reader)
{
	struct operand value = unknown;
	bool is_number = false;
	while (reader->at->kind != TOKEN_END && !token_is_any(reader->at, ") ] }")) {
		const struct token *first = reader->at;
		struct operand part = token_is(first, "{") ? read_group(reader) : read_sum(reader);
		bool is_assigned = token_is(reader->at, "=") && !token_is(reader->at + 1, "=");
		if (reader->at == first) {
			is_number = !token_is_any(reader->at++, ", ; ? : = ::");
			continue;
		}
		if (is_assigned || is_compound_assignment(reader->at))
			note_written(reader, part);
		if (is_assigned && part.mention)
			mention_of(reader, part)->is_only_written = true;
		value = is_number ? unknown : part;
	}
	return value;
}

/* The reader is at an opening bracket. */
static struct operand read_group(struct reader *reader)
{
	if (reader->depth == NESTING_LIMIT) {
		reader->at = token_skip(reader->at);
		return unknown;
	}
	reader->depth++;
	reader->at++;
	struct operand value = read_sequence(reader);
	reader->at += reader->at->kind != TOKEN_END;
	reader->depth--;
	return value;
}

void mentions_in(const struct statement *statement, const struct names *names, mention_vec *mentions)
{
	const struct token *tokens = statement->tokens.items;
	struct reader reader = {tokens, tokens + statement->focus, tokens + statement->focus_end, names, mentions};
	/* It may close brackets that it did not open, as the last part of a `for` does. */
	do {
		reader.at++;
		read_sequence(&reader);
	} while (reader.at->kind != TOKEN_END);
}
