/* Propeller's two files: clusters of basic blocks for clang's -fbasic-block-sections=list=, and the order of those
 * clusters for lld's --symbol-ordering-file. */
#pragma once
#include "fdo/block_layout.h"
#include "fdo/execution.h"

#include <stdio.h>

enum cluster_encoding { CLUSTERS_FOR_THE_COMPILER, CLUSTERS_VERSION_0, CLUSTERS_VERSION_1 };

struct propeller_options {
	struct block_layout_options layout;
	enum cluster_encoding encoding;
	bool names_modules;
	bool is_verbose; /* Adds the weighted graphs as comments. */
};

struct propeller_result {
	size_t functions, hot_blocks, cold_blocks;
	double described;                 /* The weight of the instructions that lie in blocks. */
	double score_before, score_after; /* Ext-TSP's, within functions. */
	enum cluster_encoding encoding;
};

/* `symbol_order` may be NULL. With no function to lay out it writes nothing. */
MUST_CHECK struct error *write_propeller(const struct execution *execution, const struct propeller_options *options,
                                         FILE *clusters, FILE *symbol_order, struct notices *notices,
                                         struct propeller_result *result);
