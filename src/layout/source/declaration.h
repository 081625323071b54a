/* A struct's declaration in a proposed layout, as source text. It is safe to print, and the caller frees it. */
#pragma once
#include "layout/advice/advice.h"

/* From debug information, with the hot members marked. A C++ class that declares more than data has its data alone. */
NEVER_NULL char *declaration_outline(const struct type_advice *advice);
/* It can stand in place of the old one, whose own text it is made of unless there is a caveat. */
NEVER_NULL char *declaration_in_place(const struct type_advice *advice);
/* A sentence, or NULL. */
const char *declaration_caveat(const struct type_advice *advice);
/* The two structs of a split. */
NEVER_NULL char *declaration_of_split(const struct type_advice *advice);
