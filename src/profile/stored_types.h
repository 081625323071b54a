/* Inside profile/: makes the rows of types into types, as a third source beside DWARF and BTF. */
#pragma once
#include "profile/profile.h"

/* Sets profile->types, and each answer's type and steps. It refuses rows that no binary could have given. */
MUST_CHECK struct error *stored_types_make(struct profile *profile);
void stored_types_free(struct stored_types *types);
