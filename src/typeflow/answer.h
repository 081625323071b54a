/* Putting names to a target. */
#pragma once
#include "typeflow/unions.h"

struct typeflow;

/* Sets the type, its name, the variable and the evidence, with no field. */
void answer_name_object(struct typeflow *typeflow, struct attribution *answer, const struct view *view);
/* The same, where `load` is known to have read the pointer from the view's holder. */
void answer_name_loaded(struct typeflow *typeflow, struct attribution *answer, const struct view *view,
                        struct accessor load);
/* Sets the field at `offset` in the answer's record; false where there is none. */
bool answer_name_field(struct typeflow *typeflow, struct attribution *answer, uint64_t offset,
                       const struct field_hint *hint, bool with_indexes);
