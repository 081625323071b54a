/* Why an event's samples have no type, and in which binaries: what a summary needs to say what to do. */
#pragma once
#include "query/selection.h"

struct unknown_share {
	enum unknown_reason reason;
	const struct binary *binary; /* Where the cure lies with one. */
	struct sample_counts counts;
};

typedef VEC(struct unknown_share) unknown_shares;

/* The largest first, for a profile with types. The caller frees the vector. */
unknown_shares slice_unknowns(const struct slice *slice);
