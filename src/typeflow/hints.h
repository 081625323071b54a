/* The types that a function's source mentions, even in variables that were optimised out. */
#pragma once
#include "typeflow/function.h"

/* How near to instruction `insn` the source mentions `record`: higher for an inner scope, 0 for nowhere. */
unsigned hint_score(const struct function *function, uint32_t insn, const struct type *record);
/* What the innermost inlined call around instruction `insn` returns a pointer to, resolved; or NULL. */
const struct type *hint_returned(const struct function *function, uint32_t insn);
