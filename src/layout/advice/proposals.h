/* Inside layout/: the ways to lay a struct out anew, each with what its visits would then touch. */
#pragma once
#include "layout/advice/placing.h"

struct proposal {
	struct proposed_layout layout, cold_part;
	struct layout_model model;
	double lines;
};

struct proposal propose_present(const struct movable_record *record, struct arena *arena);
/* Whether the members in their present order would get their present offsets, so that a new order's can be trusted. */
bool present_layout_is_explained(const struct movable_record *record);
/* The order that touches the fewest lines among those that grow the struct least. False where none was found. */
bool propose_order(const struct movable_record *record, struct arena *arena, struct proposal *proposal);
/* What each group of threads writes, on lines of its own. False where no members conflict. */
bool propose_apart(const struct movable_record *record, struct arena *arena, struct proposal *proposal);
/* The present order, with each object on lines of its own. */
struct proposal propose_aligned(const struct movable_record *record, struct arena *arena);
/* The hot pieces in one struct, and the rest in a second. False where either would be empty. */
bool propose_split(const struct movable_record *record, struct arena *arena, struct proposal *proposal);
/* The members by falling alignment, as far as they may move. */
struct proposed_layout layout_without_holes(const struct movable_record *record, struct arena *arena);

/* opportunities.c: each adds what it finds to `all`. */
void find_smaller_class(const struct usage *usage, const struct movable_record *record, struct advice *all);
void find_chains(const struct usage *usage, const struct record_usage *record, struct advice *all);
void find_prefetches(const struct usage *usage, struct advice *all);
void find_pools(const struct advice_request *request, struct advice *all);
