/* A profile of a recording that goes on, in which older samples count for less. */
#pragma once
#include "profile/profile.h"

struct fading {
	double half_life; /* In seconds. */
	double lifetime;  /* Older samples are dropped. */
	double elapsed;   /* Since the earlier profile was made. */
};

/* Adds the finished `earlier`, which may be NULL, to the next part of the same recording, which is then to be
 * finished. Both have one input and a log. The period of a tally fades; its samples and the log's periods do not. */
void profile_add_faded(struct profile *profile, const struct profile *earlier, struct fading fading);
