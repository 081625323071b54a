/* Inside layout/: how a profile's hot code uses each record, and what a layout costs under that use. */
#pragma once
#include "base/table.h"
#include "layout/advice/advice.h"

enum {
	/* Where in a cache line objects start is kept in this many steps. */
	START_STEPS = 16,
	/* So many cache lines are half of a small first-level cache. */
	FEW_LINES = 256,
	/* The threads of a process that are told apart; more share these. */
	THREAD_SLOTS = 64,
};

struct thread_samples {
	float by_slot[THREAD_SLOTS], total;
};

/* The samples of the visits that use a member, and of those that write it. */
struct member_threads {
	struct thread_samples uses, writes;
};

struct member_pair {
	uint32_t low, high;
};

struct record_usage {
	uint64_t identity;
	const struct type *type;
	uint64_t samples;
	uint64_t runtime_samples; /* Those where the C library or a runtime uses it for itself. */
	uint64_t nested_samples;  /* Those where it lies inside another record. */
	VEC(struct visit) visits;
	struct member_threads **threads; /* For each member; NULL where no thread ran beside another. */
	/* From the samples whose data address is known. */
	uint64_t starts[START_STEPS];
	uint64_t addressed_samples;
	uint32_t sampled_lines; /* Distinct ones, in the process with the most; it stops counting past FEW_LINES. */
	uint64_t lines_of_all;  /* The sum over the processes. */
	/* From the findings of sharing. */
	struct table seen_conflicts; /* Of struct member_pair. */
	double shared_samples[2];    /* By enum sharing_kind. */
	bool shares_with_neighbours;
};

struct usage {
	const struct profile *profile;
	logged_list log;
	uint64_t *site_samples;
	struct thread_samples **site_threads; /* NULL for a site where no thread ran beside another. */
	struct table records;                 /* Of struct record_usage. */
	struct arena *arena;
};

/* A record that an access lies in: its outermost one, or one nested in that. */
struct accessed_record {
	const struct type *type;
	uint64_t start; /* In the outermost record. */
	struct member_use use;
	bool holds_index; /* The access is to an array inside it, at an index that varies. */
};

/* usage.c */
/* Counts the samples of the records that the request asks for, and finds their threads and addresses. */
struct usage usage_collect(const struct advice_request *request, uint64_t all_samples, struct arena *arena);
void usage_free(struct usage *usage);
size_t accessed_records(const struct attribution *attribution, uint32_t line_size,
                        struct accessed_record records[FIELD_DEPTH_LIMIT]);
/* NULL for a record that was not asked for. */
struct record_usage *usage_of(const struct usage *usage, const struct type *type);
bool site_touches_records(const struct usage *usage, size_t site);
/* Enough samples have an address, and they come back to the same few lines. */
bool stays_in_cache(const struct record_usage *record);

/* threads.c */
void usage_find_threads(struct usage *usage);
void usage_add_sharing(struct usage *usage, const struct sharing *sharing);
void thread_samples_add(struct thread_samples *sum, const struct thread_samples *more, float factor);
/* Whether writes to one would take its cache line from a thread that uses the other. */
bool members_conflict(const struct record_usage *record, size_t one, size_t other);
bool members_have_other_writers(const struct record_usage *record, size_t one, size_t other);

/* visits.c */
void usage_find_visits(struct usage *usage);

/* lines_touched.c */
/* Where a layout puts one member; `part` tells the halves of a split apart. */
struct member_place {
	uint64_t offset;
	uint8_t part;
};

struct layout_model {
	const struct member_place *places; /* By the member's index. */
	uint64_t sizes[2];                 /* Of each part. */
	uint32_t line_size;
	double starts[START_STEPS]; /* The share of objects that start at each step of a line. */
};

/* Sets `starts`: as they were sampled if `as_sampled` and enough were, else as those, the size and the alignment make
 * likely. */
void model_starts(struct layout_model *model, const struct record_usage *record, uint64_t alignment, bool as_sampled);
double visit_lines(const struct layout_model *model, const struct visit *visit);
/* The mean over the record's visits, weighted by their samples. */
double record_lines(const struct layout_model *model, const struct record_usage *record);

static inline uint64_t member_bytes(const struct member *member)
{
	return member->bit_size ? (member->bit_offset + member->bit_size + 7U) / 8 : type_resolve(member->type)->size;
}

static inline uint64_t rounded_up(uint64_t number, uint64_t multiple)
{
	return (number + multiple - 1) / multiple * multiple;
}
