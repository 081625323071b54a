/* Finds one binary in recordings, and counts what they saw of it by link-time address. Every format starts here. */
#pragma once
#include "base/input_list.h"
#include "base/labels.h"
#include "process/walk.h"

/* A mapping is the binary's if their build ids match or, where either has none, their file names. */
struct match_options {
	const char *recorded_name; /* The name, or the path, that the binary ran under; then the name alone decides. */
	bool ignore_build_id;
	bool ignore_branches;
	struct label_list labels; /* Recordings without them are passed over. */
};

/* An address that is not in the binary. */
#define ELSEWHERE UINT64_MAX

struct address_pair {
	link_addr from, to;
	uint64_t count;
};

typedef VEC(struct address_pair) address_pairs;

/* Each vector is sorted, and has a pair once. There are either ranges and branches, or addresses. */
struct observations {
	address_pairs
		ranges; /* Code that seems to have run straight through, from a branch's target to the next branch. */
	address_pairs branches;  /* Taken branches into the binary; `from` may be ELSEWHERE. */
	address_pairs addresses; /* Sampled addresses, as both `from` and `to`. */
	uint64_t samples, matched_samples;
	uint64_t stacked_branches; /* All those of the matched samples. */
	double chance_share;       /* How much of the counts is likely to be in the wrong place by chance alone. */
};

#define AUTO_OBSERVATIONS CLEANUP(observations_free)

/* `binary` is from image_set_open(). It is an error, which lists what was recorded, if no sample is in the binary. */
MUST_CHECK struct error *observe_binary(struct image *binary, const path_list *recordings,
                                        const struct match_options *options, const struct workers *workers,
                                        struct notices *notices, struct observations *observations);
void observations_free(struct observations *observations);

/* The steps of that, for counting several binaries at once. */
struct matcher;

NEVER_NULL struct matcher *matcher_new(struct image *binary, const struct match_options *options,
                                       unsigned worker_count);
void matcher_free(struct matcher *matcher);
/* Opens a recording and visits its samples, if it has the labels; `*was_chosen` is set then. It says where their
 * branches cannot be used. */
MUST_CHECK struct error *walk_branches(const char *path, struct label_list labels, bool *was_chosen,
                                       struct image_set *images, const struct workers *workers, struct notices *notices,
                                       located_visitor *visit, void *context);
/* A visitor whose context is a matcher. */
bool matcher_count(void *context, const struct located_sample *located);
void matcher_gather(const struct matcher *matcher, struct observations *observations);
