/* Counts the samples of a profile's inputs. */
#pragma once
#include "profile/profile.h"

/* Fills in the profile's threads, sites, stacks and tallies, and its events' totals. */
void count_samples(struct profile *profile, const struct workers *workers);
