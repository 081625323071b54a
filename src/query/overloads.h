/* Names are shown without parameters, but for functions that only those tell apart. */
#pragma once
#include "profile/profile.h"

/* Its label; with its parameters where the profile has another overload of it. */
const char *function_shown_name(const struct profile *profile, const struct function *function, struct arena *arena);
