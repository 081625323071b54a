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

/* Both lists have the most samples first. Only instructions that access memory are in the second. */
struct type_stats {
	VEC(struct outcome_stat) outcomes;
	VEC(struct instruction_stat) instructions;
};

#define AUTO_TYPE_STATS CLEANUP(type_stats_free)

struct type_stats type_stats_build(const struct profile *profile, uint32_t event, const struct place_filter *filter);
void type_stats_free(struct type_stats *stats);

struct instruction_text {
	char text[160];
};

/* The disassembled instruction; empty where the code is not at hand. */
struct instruction_text place_instruction(const struct place *place);
