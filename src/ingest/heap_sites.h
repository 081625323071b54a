/* Inside ingest/: from the stacks that allocate to sites with types. */
#pragma once
#include "ingest/ingest.h"
#include "typeflow/allocation.h"

/* How a type fits the sizes that were asked for. */
struct object_type {
	const struct type *type; /* Or NULL. */
	uint64_t offset;
	enum object_shape shape;
	enum type_basis basis;
	unsigned rank; /* Higher is more telling. */
};

enum { RANK_SCALAR = 1, RANK_HEADED, RANK_ARRAY, RANK_SINGLE, RANK_CONTAINER };

/* One path from a site's frame down to the allocator. A line that makes an object and its string has two. */
struct maker {
	const char *function;
	struct source_line line;
	const char *owner;
	bool makes_text;
	uint64_t header_size; /* What wrappers keep before the caller's part. */
	VEC(struct type_guess) guesses;
	struct heap_counts counts;
	struct object_type object;
	uint64_t agreeing_samples, disagreeing_samples;
	uint32_t inferred; /* The row for samples without an address, which makers of one site and type share. */
};

enum { NO_MAKER = NO_ID };

struct live_allocation {
	enum allocation_kind kind;
	uint32_t maker;
	const char *callers;
	const struct heap_counts *counts; /* NULL for a label, and for a maker's `inferred`. */
};

struct heap_sites {
	VEC(struct maker) makers;
	VEC(struct live_allocation) rows; /* The labels come first, each at its kind. */
	uint32_t *first_rows;             /* For each input: the row of its stack 0. */
	struct arena arena;
};

/* Each maker gets the type that its code gives it. */
void heap_sites_find(struct heap_sites *sites, struct ingest *ingest);
void heap_sites_free(struct heap_sites *sites);
/* Its rank is 0 where it does not fit. */
struct object_type maker_fit(const struct maker *maker, const struct type *type, uint64_t offset,
                             enum type_basis basis);
