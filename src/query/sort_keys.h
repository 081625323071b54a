/* The dimensions that a view groups by, in order. */
#pragma once
#include "query/dimensions.h"

/* Each at most once. */
struct sort_keys {
	const struct dimension *items[DIMENSION_LIMIT];
	size_t count;
};

/* From names that are known to exist: "comm,dso,sym". */
struct sort_keys sort_keys_of(const char *names);
void sort_keys_add(struct sort_keys *keys, const struct dimension *dimension);
bool sort_keys_rest_on(const struct sort_keys *keys, enum dimension_basis basis);
/* The least that a profile must tell apart. */
struct profile_wants sort_keys_wants(const struct sort_keys *keys);
