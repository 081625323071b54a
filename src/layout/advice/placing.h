/* Inside layout/: a struct as pieces that can move, and where a compiler puts them for a given order. */
#pragma once
#include "layout/advice/usage.h"
#include "layout/source/order_uses.h"

/* A list of the pieces that must be declared before one. */
struct piece_need {
	uint32_t piece;
	const struct piece_need *next;
};

/* A member, or a run of bit-fields. */
struct piece {
	uint32_t first, count; /* Its members. */
	uint64_t size, alignment;
	double heat;     /* The samples of the visits that touch it, times their chance to. */
	bool is_written; /* While other threads run. */
	const struct piece_need *needs;
};

/* Indexes of pieces. */
typedef VEC(uint32_t) piece_order;

struct movable_record {
	const struct record_usage *usage;
	struct member_list members;
	const struct struct_source *source; /* Or NULL. */
	uint32_t line_size;
	uint64_t alignment, packing;
	uint64_t *member_alignments;
	/* The members before `first_movable` keep their place, and the last piece stays last if `ends_open`. */
	uint32_t first_movable;
	uint64_t movable_start;
	uint64_t virtual_bases_size; /* They follow the members. */
	bool ends_open, may_start_with_base;
	VEC(struct piece) pieces;
	double least_hot_heat;
};

/* A layout in the making. */
struct placing {
	const struct movable_record *record;
	piece_order order;
	struct member_place *places;
	uint8_t *bit_offsets;
	bool *starts_line; /* By piece: it is to be aligned to a cache line. */
	bool *is_placed;   /* By piece. */
	uint64_t end_bit, alignment;
	uint8_t part;
	bool is_split; /* Its parts are new structs, which leave the old declarations behind. */
};

#define AUTO_PLACING CLEANUP(placing_free)

struct movable_record movable_record_of(const struct record_usage *usage, const struct struct_source *source,
                                        const struct order_uses *uses, uint32_t line_size, struct arena *arena);

bool piece_is_hot(const struct movable_record *record, uint32_t piece);

/* With the fixed members in place. */
struct placing placing_new(const struct movable_record *record);
void placing_free(struct placing *placing);
void placing_restart(struct placing *placing);
/* Adds it, unless it is there, after the pieces that it needs. */
void placing_add(struct placing *placing, uint32_t piece);
/* Adds the pieces of `order`, and first fills each hole with what fits of `fillers`, which it takes out of that list.
 * `order` may be `fillers`. */
void placing_add_filling(struct placing *placing, const piece_order *order, piece_order *fillers);
/* Adds the piece that must be last, if there is one. */
void placing_finish(struct placing *placing);
uint64_t placing_size(const struct placing *placing);
/* With filler at the end if `size` is more than it needs. */
struct proposed_layout placing_export(const struct placing *placing, uint64_t size, struct arena *arena);

static inline bool piece_is_last(const struct movable_record *record, uint32_t piece)
{
	return record->ends_open && piece + 1 == record->pieces.count;
}
