/* Counts by source position, as compilers read them back: a tree for each function, with a node for each call that
 * was inlined into it. Add to it in any order, finish it, and then walk its sorted vectors. */
#pragma once
#include "base/intern.h"
#include "base/vec.h"

/* Builders add no deeper nesting, so that the tree may be walked recursively. */
enum { INLINE_DEPTH_LIMIT = 512 };

struct source_position {
	uint32_t line; /* From the function's first line; with pseudo-probes, the probe's id. */
	uint32_t discriminator;
};

struct call_target {
	const char *name;
	uint64_t count;
};

struct position_count {
	struct source_position position;
	uint64_t count;
	VEC(struct call_target) targets; /* The most frequent first. */
};

struct function_counts;
typedef VEC(struct function_counts *) function_counts_vec;

struct function_counts {
	const char *name;
	const char *file;                 /* Or NULL. */
	struct function_counts *caller;   /* What it is inlined into, or NULL. */
	struct source_position call_site; /* In `caller`. */
	uint64_t total;                   /* With what is inlined into it, once the profile is finished. */
	uint64_t entries;
	uint64_t checksum;                 /* Of the control flow that pseudo-probes describe. */
	VEC(struct position_count *) body; /* By position. */
	function_counts_vec inlined;       /* By call site and name. */
};

struct source_profile {
	function_counts_vec functions; /* The largest total first. */
	bool is_flow_sensitive, has_probes;
	VEC(const char *) symbol_list; /* Functions that are in the binary, and have no counts. */
	struct interner names;
	struct arena arena;
	struct table function_index, position_index, target_index;
};

#define AUTO_SOURCE_PROFILE CLEANUP(source_profile_free)

struct source_profile source_profile_empty(void);
void source_profile_free(struct source_profile *profile);

/* The profile's own copy of a name, with '?' for each control character. */
const char *source_profile_name(struct source_profile *profile, const char *name, size_t length);
/* These find or add. Names come from source_profile_name(); `caller` is NULL for a function's own code. */
struct function_counts *source_profile_function(struct source_profile *profile, struct function_counts *caller,
                                                struct source_position call_site, const char *name);
struct position_count *source_profile_position(struct source_profile *profile, struct function_counts *function,
                                               struct source_position position);
void source_profile_add_call(struct source_profile *profile, struct position_count *site, const char *target,
                             uint64_t count);
/* Sums and sorts, and drops each function that has less than `least_share` of the total, or no count at all. */
void source_profile_finish(struct source_profile *profile, double least_share);

/* Every name of a finished profile, numbered in sorted order. */
struct name_table {
	VEC(const char *) names;
	struct table numbers;
};

struct name_table name_table_of(const struct source_profile *profile);
uint32_t name_table_number(const struct name_table *table, const char *name);
void name_table_free(struct name_table *table);

enum { SUMMARY_CUTOFF_COUNT = 16 };

/* What compilers derive their thresholds for hot and cold from. */
struct count_summary {
	uint64_t total, largest, largest_entries, position_count, function_count;
	struct {
		uint32_t millionths;            /* Of `total`, which */
		uint64_t least, position_count; /* this many positions, none with a smaller count, make up. */
	} cutoffs[SUMMARY_CUTOFF_COUNT];
};

struct count_summary count_summary_of(const struct source_profile *profile);
