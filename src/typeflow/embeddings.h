/* Which records have a given record as a member. */
#pragma once
#include "typeflow/shared.h"

struct embedding {
	uint64_t member; /* Its type's identity. */
	uint32_t record, offset;
	bool is_base;
};

/* The records of one unit that have records as members, by the member's type. */
struct embeddings {
	const struct type *const *records;
	const struct embedding *items;
	size_t count;
};

/* Built once for each list, and kept as long as `typeflow`. */
struct embeddings embeddings_among(struct typeflow *typeflow, struct type_list records);
