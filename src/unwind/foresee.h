/* An unwind rule for code with neither CFI nor a symbol, such as a stripped library's _init or the C library's clone.
 * Its start is not known, but what it will do on the way to its return says where the return address is now. */
#pragma once
#include "unwind/rule.h"

/* `address` is of an instruction that is about to run. False where no short path returns without a call: one that
 * never returns would lead into the next function. */
bool rule_foresee(struct image *image, link_addr address, struct unwind_rule *rule);
