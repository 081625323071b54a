/* Stacks are collected before skid is undone, and the instruction that ran last may belong to another inlined function
 * than the sampled one. */
#pragma once
#include "profile/profile.h"

/* Makes each tally's stack start at its site's charged instruction. A tally without a stack gets those frames alone. */
void stacks_start_at_sites(struct profile *profile, const struct workers *workers);
