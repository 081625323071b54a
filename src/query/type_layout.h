/* Spreads a type's samples over its members. */
#pragma once
#include "query/hot_types.h"

/* Fills in type->rows. It reorders `tallies`, which the rows then point into. */
void type_lay_out(struct hot_types *types, struct hot_type *type, struct tally_list tallies);
