/* Unwind rules for a function without CFI, from what its instructions do to the stack and frame pointers.
 * Following the frame pointer blindly would skip a caller in every prologue, epilogue and frameless function. */
#pragma once
#include "base/vec.h"
#include "unwind/rule.h"

/* It holds until the next one's start. */
struct inferred_rule {
	uint64_t start;
	struct unwind_rule rule;
};

typedef VEC(struct inferred_rule) inferred_rules;

/* By rising address. `symbol` may be any part of the function. */
void rules_infer(struct image *image, const struct symbol *symbol, inferred_rules *rules);
