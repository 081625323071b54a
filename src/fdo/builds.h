/* Counts what recordings saw of each build in them, in one pass. */
#pragma once
#include "fdo/matcher.h"

struct observed_build {
	struct image *binary; /* It has a build id and a file. */
	struct observations observations;
};

typedef VEC(struct observed_build) build_list;

#define AUTO_BUILDS CLEANUP(build_list_free)

/* The builds with samples, by id. `only` is NULL, or the file name or the build id of those that are wanted. */
MUST_CHECK struct error *observe_builds(struct image_set *images, const path_list *recordings, const char *only,
                                        const struct match_options *options, const struct workers *workers,
                                        struct notices *notices, build_list *builds);
void build_list_free(build_list *builds);
