/* Inside typeflow/: the records that fit every access through one pointer. containers.c chooses among them. */
#pragma once
#include "typeflow/embeddings.h"
#include "typeflow/function.h"

enum {
	USE_LIMIT = 24,         /* Accesses that a candidate is tried on; more rule out no further records. */
	CANDIDATE_LIMIT = 256,  /* Where so many fit, nothing will single one out. */
	TRIAL_LIMIT = 8192,     /* The kernel has thousands of records around a `list_head`; this bounds the time. */
	COMMON_HEADER_USES = 4, /* A member that starts so many records is a base class written in C. */
	UNLOCATED_LIMIT = 16,   /* With more pointers optimised out, several fit anyway. */
};

enum kinship {
	KINSHIP_DISTANT,
	KINSHIP_DIRECT,  /* The member is the record's own, or starts one of its own. */
	KINSHIP_DERIVED, /* It is a base class. */
};

struct candidate {
	struct view view;
	bool is_exact;
	enum kinship kinship;
};

struct container_search {
	const struct solution *solution;
	const struct views *known; /* Of the node itself. */
	struct embeddings embeddings;
	const struct use *uses[USE_LIMIT];
	size_t use_count;
	int64_t member_offset;
	int64_t lowest, highest; /* Of the uses' offsets. */
	VEC(struct candidate) fitting;
	unsigned trials;
	unsigned headed_records, derived_records; /* That start with the member; and those that have it as a base. */
	uint32_t node;
};

/* Set `solution`, `known` and `node`, and zero the rest. `member` is what the node is known to point to.
 * Returns whether the candidates rest on the shape of the accesses alone. The caller frees `fitting`. */
bool container_search_run(struct container_search *search, const struct view *member, uint32_t insn);
