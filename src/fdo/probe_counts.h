/* From counted instructions to counts by pseudo-probe, for binaries built with -fpseudo-probe-for-profiling. */
#pragma once
#include "fdo/execution.h"
#include "fdo/source_profile.h"

bool has_pseudo_probes(struct image *binary);
/* `described` becomes the weight of the functions that have probes. */
MUST_CHECK struct error *count_probes(const struct execution *execution, struct source_profile *profile,
                                      struct notices *notices, double *described);
