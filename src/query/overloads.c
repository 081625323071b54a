#include "query/overloads.h"

#include "elf/demangle.h"

const char *function_shown_name(const struct profile *profile, const struct function *function, struct arena *arena)
{
	AUTO_FREE char *own = NULL;
	if (strncmp(function->name, "_Z", 2) != 0)
		return function->label;
	VEC_EACH (other, &profile->functions) {
		/* The profile keeps one copy of each text. */
		if (other->label != function->label || other->binary != function->binary || other == function)
			continue;
		own = own ? own : demangle_with_parameters(function->name);
		AUTO_FREE char *others = demangle_with_parameters(other->name);
		/* Clones and the forms of a constructor have the same ones. */
		if (own && others && strcmp(own, others) != 0)
			return arena_string(arena, own);
	}
	return function->label;
}
