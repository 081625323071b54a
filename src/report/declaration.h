/* A struct's declaration in a proposed layout, as source text. It is safe to print, and the caller frees it. */
#pragma once
#include "layout/advice.h"

/* It can stand in place of the old one. For a C++ class that declares more than data, it has the data members alone. */
NEVER_NULL char *declaration_in_place(const struct type *type, const struct proposed_layout *layout);
/* The two structs of a split. */
NEVER_NULL char *declaration_of_split(const struct type_advice *advice);
