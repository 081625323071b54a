/* Inside source/: what is known of an expression, and the reading of type names. */
#pragma once
#include "source/mentions.h"

/* Longer names are generated, and stand for nothing here. */
enum { NAME_SIZE = 128 };

struct operand {
	const struct type *type; /* Resolved, and under every pointer; NULL where it is built in or not known. */
	uint64_t size;           /* Of that; 0 where it is not known. */
	int64_t constant;        /* A constant's value, or the constant part of a sum: for a pointer, in bytes. */
	size_t mention;          /* Its index plus one, where the operand lies in one. */
	unsigned pointers;
	bool is_constant, is_element, is_cast;
	bool is_reference; /* The first of its pointers is one. */
};

/* `type` may be NULL. */
struct operand operand_of_type(const struct type *type);
/* Of the operand itself; 0 where that is not known. */
uint64_t operand_size(struct operand operand);
/* Empty where the token is too long. */
const char *token_name(const struct token *token, char name[NAME_SIZE]);

/* Returns the token after the type's name that starts at `token`, or NULL. `is_sure` says that no expression reads
 * the same. */
const struct token *type_name_read(const struct token *token, const struct names *names, struct operand *type,
                                   bool *is_sure);
/* The token after the template arguments that `token` opens, or `token` where it is a sign of comparison. */
const struct token *after_template_arguments(const struct token *token);
