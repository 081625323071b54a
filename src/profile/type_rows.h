/* A profile's own copies of types, and the answers that name them. */
#pragma once
#include "profile/ids.h"
#include "typeflow/attribution.h"
#include "types/source.h"

enum type_row_role { ROW_TYPE, ROW_MEMBER, ROW_VIRTUAL_BASE, ROW_ENUMERATOR, TYPE_ROW_ROLE_COUNT };

/* A type, or one of its parts. It refers only to earlier rows, since a record behind a pointer is a mere declaration.
 */
struct type_row {
	uint8_t role;
	uint32_t target; /* A type's; a member's type. */
	const char *name;
	uint32_t alignment;

	struct type type;
	const char *qualified_name;
	bool is_named_by_typedef, is_class, is_vector, is_complex, is_variadic, is_unprototyped;
	struct record_traits traits;
	struct type_origin origin;
	uint64_t identity;    /* Of a record with a definition; its members are here only if layouts were wanted. */
	struct id_list parts; /* Members and enumerators; and types, which are its arguments or parameters. */

	struct member member;
	int64_t value;
};

struct step_row {
	uint32_t type;
	uint32_t member; /* In the members of the type before it, counted from 1; 0 for an element. */
	uint64_t offset;
};

/* profile_finish() makes the attribution's `type` and `steps` from the ids. */
struct answer_row {
	uint32_t type;
	struct id_list steps;
	struct attribution attribution;
	/* From 1, where several recordings have records of this name that differ; else 0. It follows from the rest. */
	uint32_t layout_number;
};

/* One instruction's answer, with all that a site needs of it. Only the user's cache has such rows. */
struct kept_answer {
	link_addr address, function;
	uint64_t sampled_images; /* A hash of those that it holds with, or 0 for any. */
	uint32_t answer;
	const char *variable, *owner;
	uint32_t pointer, object;
	struct exact_rule exact;
	bool is_spilled, has_own_place;
	bool has_layout, has_owner; /* They were asked for. */
	bool has_callers;
};

/* Whether the cure for an unknown answer lies with its binary's files. */
static inline bool reason_lies_with_binary(enum unknown_reason reason)
{
	return reason == REASON_NO_BINARY || reason == REASON_NO_SYMBOL || reason == REASON_NO_DEBUG_INFO;
}

struct typedef_row {
	const char *name;
	const char *record; /* Its bare name. */
};
