/* Samples by whose data they touch. */
#pragma once
#include "query/hot_types.h"

struct hot_owner {
	const char *name;
	struct sample_counts counts;
};

typedef VEC(struct hot_owner) hot_owner_list;

/* Both are for a profile with owners. The hottest comes first, and the caller frees the vector. Samples without an
 * owner are left out. */
hot_owner_list hot_owners(const struct profile *profile, struct tally_list tallies);
hot_owner_list hot_owners_of_slice(const struct slice *slice);
