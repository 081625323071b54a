/* Inside layout/: the visits of one sampled function. */
#pragma once
#include "layout/advice/usage.h"

/* An access through one of a function's arguments. */
struct argument_use {
	link_addr address;
	float chance;
	uint64_t samples;
};

/* What a function is handed in one argument. */
struct handed_object {
	const struct visited_function *function;
	const struct record_usage *record;
	uint64_t argument;
};

struct found_visit {
	struct record_usage *record;
	struct visit visit;
	const struct thread_samples *threads; /* Or NULL. */
	/* With a `function`, the visit is that function's own, or else the one that a call to it is part of. */
	struct handed_object handed;
	bool is_call; /* Then `visit.samples` only show that the call ran. */
};

struct visited_function {
	uint32_t id; /* In the profile. */
	VEC(uint32_t) sites;
	bool touches_record;
	VEC(struct argument_use) argument_uses; /* By address. */
	VEC(struct found_visit) visits;
	struct arena arena;
};

/* Sets its `argument_uses`. */
void function_find_argument_uses(const struct usage *usage, struct visited_function *function);
/* Sets its `visits`, once each of `functions` has its `argument_uses`. */
void function_find_visits(const struct usage *usage, const struct table *functions, struct visited_function *function);
