/* Tells apart the records that have one name and different layouts, as two builds of a program may. */
#pragma once
#include "profile/profile.h"

/* Inside profile/: gives the answers their `layout_number`, once their types are made. */
void profile_number_layouts(struct profile *profile);
/* Says which builds have which layout. */
void profile_mention_layouts(const struct profile *profile, struct notices *notices);
