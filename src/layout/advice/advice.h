/* Which structs are worth laying out anew, and how. A stall falls on the first field that is touched in a cache line,
 * so fields are judged by the visits that they are part of, and not by their own samples. */
#pragma once
#include "layout/sharing/sharing.h"
#include "layout/source/edits.h"
#include "layout/source/struct_source.h"

enum advice_kind { ADVICE_LEAVE, ADVICE_REORDER, ADVICE_SPLIT, ADVICE_PAD };

/* Bytes of a member that a visit touches. */
struct member_use {
	uint32_t member; /* In type_members(). */
	uint32_t size;
	uint64_t offset; /* Within the member. */
	float chance;    /* That one visit makes this access. */
	float write_chance;
	bool is_scattered; /* Any element of a long array: a line of its own in every layout. */
};

/* The accesses that one path through a function makes through one pointer. */
struct visit {
	struct {
		const struct member_use *items;
		size_t count;
	} uses; /* By member and offset. */
	uint64_t samples;
	const char *function;
	struct source_line line; /* Of its most sampled access. */
	bool walks_array;        /* Its loop goes from each element of an array to the next. */
	double lines_before, lines_after;
};

struct placed_member {
	const struct member *member; /* NULL for filler that keeps the size. */
	uint64_t offset, size;
	uint8_t bit_offset;
	uint32_t alignment; /* To add to its declaration, or 0. */
	bool is_hot;
};

struct proposed_layout {
	struct {
		const struct placed_member *items;
		size_t count;
	} members; /* In the order to declare them. */
	uint64_t size;
	uint32_t alignment; /* To add to the struct's declaration, or 0. */
};

/* All text is untrusted. */
struct type_advice {
	const struct type *type;
	const struct struct_source *source; /* Or NULL. */
	bool is_system_type;
	enum advice_kind kind;
	const char *summary; /* What to do and why, or why to leave it. */
	uint64_t samples;
	double lines_before, lines_after; /* For each visit, weighted by samples. */
	double saved_samples;             /* If time followed cache lines alone: an upper bound. */
	struct {
		const struct visit *items;
		size_t count;
	} visits; /* The most sampled first. */
	/* What can stand in place of the declaration; the present layout where no order is better. */
	struct proposed_layout layout;
	struct proposed_layout hot_part, cold_part; /* For ADVICE_SPLIT. */
	struct {
		const char *const *items;
		size_t count;
	} warnings;
	struct edit_list edits;       /* All that `layout` takes, where that is known to be safe. */
	const char *no_edits_because; /* Otherwise a sentence. */
};

enum opportunity_kind { OPPORTUNITY_INLINE, OPPORTUNITY_SHRINK, OPPORTUNITY_PREFETCH, OPPORTUNITY_POOL };

/* A change that a person must write. All text is untrusted. */
struct opportunity {
	enum opportunity_kind kind;
	const char *subject, *proposal, *evidence;
	uint64_t samples;
	double saved_samples; /* An upper bound. */
	const char *function; /* Or NULL. */
	struct source_line line;
};

struct advice {
	VEC(struct type_advice) types; /* The program's own before the system's; then the most to gain first. */
	const char *event;             /* The names of those that count; NULL where they have no samples. */
	uint64_t samples;
	uint32_t line_size;
	VEC(struct opportunity) opportunities; /* The most to gain first. */
	size_t system_types_left_out;
	double percent_limit;
	const struct profile *profile;
	struct program_files files;
	struct arena arena;
};

/* For `percent_limit`, in the command, the page and the browser alike. */
#define USUAL_ADVICE_PERCENT 1.0

struct advice_request {
	const struct selected *selected; /* Of a profile with outlines, which must outlive the advice. */
	const struct sharing *sharing;
	const bool *events;    /* Those whose samples count, as from events_choose(). */
	const char *type_name; /* Only the records of this name, however few their samples; or NULL. */
	double percent_limit;  /* Of all samples: what a record must have, and what a change must save. */
	bool lists_system_types;
};

#define AUTO_ADVICE CLEANUP(advice_free)

struct advice advice_find(const struct advice_request *request);
void advice_free(struct advice *advice);

/* "leave", "reorder", "split" or "pad". */
const char *advice_kind_key(enum advice_kind kind);
/* "inline", "shrink", "prefetch" or "pool". */
const char *opportunity_kind_key(enum opportunity_kind kind);
/* Whether `layout` differs from the present one. */
bool advice_changes_declaration(const struct type_advice *advice);
