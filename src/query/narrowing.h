/* Makes a selection permanent, for saving it. */
#pragma once
#include "query/selection.h"

/* Drops all other samples from the profile, which is then to be finished again. */
void profile_keep_selected(struct profile *profile, const struct selected *selected);
