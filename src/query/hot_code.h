/* The functions that have samples, each with its sampled addresses. */
#pragma once
#include "query/selection.h"

struct hot_address {
	link_addr address;
	struct sample_counts counts;
	/* Those that could not be moved back, since several instructions lead here. Needs a profile with types. */
	struct sample_counts unplaced;
	/* What heap objects gave as the field, where the code gave none; it holds unless they differ. */
	const struct attribution *from_heap;
	bool heap_answers_differ;
};

struct hot_function {
	const struct binary *binary;
	const struct function *function; /* Its .cold parts count with it. */
	struct sample_counts counts;
	VEC(struct hot_address) addresses; /* Rising. */
};

struct hot_code {
	const struct slice *slice;
	VEC(struct hot_function) functions; /* The hottest first. */
	struct sample_counts without_symbol;
};

#define AUTO_HOT_CODE CLEANUP(hot_code_free)

/* The functions with at least `percent_limit` of the event. */
struct hot_code hot_code_build(const struct slice *slice, double percent_limit);
void hot_code_free(struct hot_code *code);
