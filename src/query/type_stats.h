/* How often the analysis gave a type, and why not: by outcome and by instruction. */
#pragma once
#include "query/histogram.h"

struct stat_count {
	uint64_t addresses, samples;
};

struct outcome_stat {
	const char *key, *text; /* A stable word, and a phrase. */
	bool is_good;           /* As perf counts: a type, a stack operation or the canary. */
	struct stat_count count;
};

struct instruction_stat {
	char mnemonic[32];
	struct stat_count good, bad;
};

/* Both lists have the most samples first. The second has the instructions that access memory, where their
 * disassembly was wanted. */
struct type_stats {
	VEC(struct outcome_stat) outcomes;
	VEC(struct instruction_stat) instructions;
};

#define AUTO_TYPE_STATS CLEANUP(type_stats_free)

struct type_stats type_stats_build(const struct slice *slice);
void type_stats_free(struct type_stats *stats);
