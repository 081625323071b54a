/* How many of a binary's memory accesses the type analysis can name, with no recording. */
#pragma once
#include "base/vec.h"
#include "base/workers.h"
#include "image/image.h"
#include "typeflow/attribution.h"

/* How a second, less informed analysis fares on an access that the first one types. */
enum check_verdict { CHECK_RECOVERED, CHECK_VAGUER, CHECK_MISSED, CHECK_CONTRADICTED, CHECK_VERDICT_COUNT };

struct coverage_counts {
	uint64_t kinds[ATTRIBUTION_KIND_COUNT];
	uint64_t reasons[REASON_COUNT];
	uint64_t evidence[EVIDENCE_COUNT];
	uint64_t verdicts[CHECK_VERDICT_COUNT];
	uint64_t functions, unreadable_functions;
};

/* An access without a type, or one on which the check disagrees. */
struct coverage_miss {
	link_addr address;
	const struct symbol *function;
	struct attribution answer, contradiction; /* The second has a type only where the check disagrees. */
};

struct coverage_options {
	struct image *image;
	/* For the check: the same binary as it is known to the second analysis, or NULL. Where it is `image` itself,
	 * that analysis is told no variable's location. */
	struct image *checked;
	bool lists_misses;
};

struct coverage {
	struct coverage_counts counts;
	VEC(struct coverage_miss) misses; /* By rising address. */
	struct typeflow *typeflow, *checked_typeflow;
};

void coverage_measure(const struct coverage_options *options, const struct workers *workers, struct coverage *coverage);
void coverage_free(struct coverage *coverage);

/* Explicit memory operands, without the canary, spill slots, GOT loads and constant pools; and the typed of them. */
uint64_t coverage_accesses(const struct coverage_counts *counts);
uint64_t coverage_typed(const struct coverage_counts *counts);
