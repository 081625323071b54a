/* Why an event's samples have no type, and in which binaries: what a summary needs to say what to do. */
#pragma once
#include "profile/profile.h"

struct unknown_share {
	enum unknown_reason reason;
	/* Set where the cure lies with one binary: REASON_NO_BINARY, REASON_NO_SYMBOL and REASON_NO_DEBUG_INFO. */
	struct image *image;
	struct sample_counts counts;
};

typedef VEC(struct unknown_share) unknown_shares;

/* The largest first, for a profile with types. The caller frees the vector. */
unknown_shares profile_unknowns(const struct profile *profile, uint32_t event);
