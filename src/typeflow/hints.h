/* The types that a function's source mentions, even in variables that were optimised out. */
#pragma once
#include "typeflow/function.h"

/* The types that the source mentions, each once, with how near to instruction `insn` it does so. Free the table. */
struct table hint_mentions(const struct function *function, uint32_t insn);
/* How near the source mentions `record`: higher for an inner scope, highest in the variable or the field that one of
 * `views` comes from, and 0 for nowhere. */
unsigned hint_score(const struct function *function, const struct table *mentions, const struct views *views,
                    const struct type *record);
/* Whether a variable in scope at `insn`, or an inlined function's result, points to `record` itself. */
bool hint_is_named(const struct function *function, uint32_t insn, const struct type *record);
/* What the variables without any location, of the innermost function around `insn`, point to. Returns how many. */
size_t hint_unlocated(const struct function *function, uint32_t insn, bool is_argument, const struct type **pointees,
                      size_t limit);
/* What the innermost inlined call around instruction `insn` returns a pointer to, resolved; or NULL. */
const struct type *hint_returned(const struct function *function, uint32_t insn);
/* The type of the variable of this name in scope at `insn`, in the innermost function there; or NULL. */
const struct type *hint_variable_named(const struct function *function, uint32_t insn, const char *name);
/* What the inlined functions of this name return, if they agree; or NULL. */
const struct type *hint_result_named(const struct function *function, const char *name);
/* The class of `size` bytes whose inlined constructor is the outermost around `insn`, resolved; or NULL. */
const struct type *hint_constructed(const struct function *function, uint32_t insn, uint64_t size);
/* The class that the innermost function around `insn` is a member of, resolved; or NULL. */
const struct type *hint_own_class(const struct function *function, uint32_t insn);
