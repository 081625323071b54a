/* Inside typeflow/: how a function's loops get from one object to the next. */
#pragma once
#include "typeflow/typeflow.h"
#include "typeflow/values/values.h"

/* For each node, the one that stands for its pointer as paths meet. The caller frees it. */
NEVER_NULL uint32_t *lasting_pointers(struct function_types *types, const struct value_graph *graph);
/* The instruction by which the loop loads, from an array and in order, the word that the node comes from; or NO_INDEX.
 */
uint32_t ordered_load_behind(const struct value_graph *graph, uint32_t id, uint32_t loop);
