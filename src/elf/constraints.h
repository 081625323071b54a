/* C++20 puts constraints, and the kinds of template parameters, into mangled names; libiberty does not read them. */
#pragma once
#include <stdbool.h>

/* The mangled name of the same entity without them, for the caller to free; or NULL. A function's own parameters are
 * left out too, unless they are asked for. */
char *mangled_without_constraints(const char *mangled, bool with_parameters);
