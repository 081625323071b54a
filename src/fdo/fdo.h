/* Turns recordings of one binary into a profile for a compiler.
 *
 *     recordings -> observations (matcher.h) -> execution (execution.h) -+-> source_profile.h -> profile_formats.h
 *                                                                        +-> block_graph.h    -> propeller.h
 */
#pragma once
#include "fdo/matcher.h"
#include "fdo/profile_formats.h"
#include "fdo/propeller.h"

enum fdo_format { FDO_TEXT, FDO_BINARY, FDO_EXTBINARY, FDO_PROPELLER, FDO_GCOV };

struct fdo_request {
	const char *binary;
	path_list recordings;
	struct image_search search;
	struct match_options match;
	enum fdo_format format;
	const char *output;
	const char *symbol_order_output; /* Propeller's second file, or NULL. */
	bool is_flow_sensitive;          /* Even if the binary does not say so. */
	bool with_symbol_list;
	double least_share; /* Of the whole profile, for a function to be in it. */
	enum gcov_version gcov_version;
	struct propeller_options propeller;
};

/* How good the profile is. */
struct fdo_quality {
	uint64_t samples, matched_samples;
	uint64_t branches, ranges, impossible_ranges; /* None in a profile from sampled addresses alone. */
	enum { BY_LINES, BY_FLOW_SENSITIVE_LINES, BY_PROBES, BY_BLOCKS } basis;
	double described_share; /* Of the execution: what has lines, probes or blocks. */
	double chance_share;    /* Of the counts: what chance alone is likely to have misplaced. */
	bool has_enough_samples;
	size_t profiled_functions, binary_functions;
	struct propeller_result propeller;
};

/* Writes nothing unless there is something to write, and everything succeeds. */
MUST_CHECK struct error *fdo_convert(const struct fdo_request *request, const struct workers *workers,
                                     struct notices *notices, struct fdo_quality *quality);

struct fdo_profile {
	const char *binary, *output;
	struct fdo_quality quality;
};

typedef VEC(struct fdo_profile) fdo_profile_list;

/* Writes a profile for each build that has samples, into the folder `output`. `binary` is NULL, or the file name or the
 * build id of those that are wanted. */
MUST_CHECK struct error *fdo_convert_builds(const struct fdo_request *request, const struct workers *workers,
                                            struct notices *notices, struct arena *arena, fdo_profile_list *written);
