/* Finds types by their names as people type them. */
#pragma once
#include "profile/profile.h"

/* "node", "struct node", or for "ns::Tree<int>" also "Tree". */
bool type_name_matches(const char *full_name, const char *wanted);
/* The outermost type of this name that the access lies in, or NULL. An answer without a type has none. Records inside
 * its own type are known only with layouts. */
const struct type *attribution_type_named(const struct attribution *attribution, const char *wanted);
/* Whether the answer's name, such as "(unknown)", or that of one of those types, is `wanted`. */
bool attribution_has_name(const struct attribution *attribution, const char *wanted);
/* `wanted`, unless no sampled type has that name and it is a typedef of a record: then the record's name. */
const char *profile_type_name(const struct profile *profile, const char *wanted);

/* Equal for answers that share a row by type: one record in any binary, or one source of scalars. */
uint64_t attribution_type_key(const struct attribution *attribution);
/* As under the key typeoff: "struct node +0x8 (key)". */
const char *attribution_field_label(const struct attribution *attribution, struct arena *arena);

static inline bool attribution_is_record(const struct attribution *attribution)
{
	return attribution->kind == ATTRIBUTION_FIELD || attribution->kind == ATTRIBUTION_NO_FIELD;
}
