/* Inside layout/: how a profile's hot code uses each record, and what a layout costs under that use. */
#pragma once
#include "base/table.h"
#include "layout/advice.h"

enum {
	/* Where in a cache line objects start is kept in this many steps. */
	START_STEPS = 16,
	FEW_OBJECTS = 16,
};

/* Sets of threads, as bits; past 64 threads some share a bit. */
struct member_threads {
	uint64_t writers, users;
};

struct record_usage {
	uint64_t identity;
	const struct type *type;
	uint64_t samples;
	VEC(struct visit) visits;
	struct member_threads *threads; /* For each member. */
	/* From the samples whose data address is known. */
	uint64_t starts[START_STEPS];
	uint64_t addressed_samples;
	bool has_many_objects; /* One instruction was seen at more than FEW_OBJECTS addresses. */
};

struct usage {
	const struct profile *profile;
	uint32_t event;
	uint64_t *site_samples;
	struct table records; /* Of struct record_usage. */
	struct arena *arena;
};

/* A record that an access lies in: its outermost one, or one nested in that. */
struct accessed_record {
	const struct type *type;
	uint64_t start; /* In the outermost record. */
	struct member_use use;
	bool is_element; /* Of an array whose index varies, so `start` is not exact. */
};

/* usage.c */
/* Counts the samples of the records that the request asks for, and finds their threads and addresses. */
struct usage usage_collect(const struct advice_request *request, uint32_t event, struct arena *arena);
void usage_free(struct usage *usage);
size_t accessed_records(const struct attribution *attribution, uint32_t line_size,
                        struct accessed_record records[FIELD_DEPTH_LIMIT]);
/* NULL for a record that was not asked for. */
struct record_usage *usage_of(const struct usage *usage, const struct type *type);
bool members_conflict(const struct record_usage *record, size_t one, size_t other);

/* visits.c */
void usage_find_visits(struct usage *usage, const struct workers *workers);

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

/* Sets `starts`: as they were sampled if `as_sampled` and enough were, else as size and alignment make likely. */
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
