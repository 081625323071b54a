/* Inside profile/: gives the tables the one order that their contents have. */
#pragma once
#include "profile/profile.h"

/* Drops the rows that do not live, sorts the rest, merges equal ones, and renumbers every id. */
void profile_order(struct profile *profile);
