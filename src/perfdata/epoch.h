/* The stretches of a recording in which no process changes. */
#pragma once
#include "perfdata/sample.h"

/* By moment. */
struct change_order {
	const struct change *const *items;
	size_t count;
};

/* All zero, it holds no moment. */
struct epoch {
	uint32_t version; /* How many changes precede it. */
	struct moment from, until;
};

struct epoch epoch_at(struct change_order changes, struct moment moment);
struct epoch epoch_numbered(struct change_order changes, uint32_t version);

static inline bool epoch_holds(const struct epoch *epoch, struct moment moment)
{
	return !moment_before(moment, epoch->from) && moment_before(moment, epoch->until);
}
