/* One event's samples by data type, with each record's members laid out in order. */
#pragma once
#include "query/histogram.h"
#include "query/type_names.h"

/* An access that both reads and writes, such as an increment, counts in both. */
struct heat {
	struct sample_counts total, reads, writes;
};

struct tally_list {
	const struct tally **items;
	size_t count;
};

enum layout_row_kind { LAYOUT_MEMBER, LAYOUT_HOLE, LAYOUT_PADDING };

/* The first row is the type itself. A member's own members follow it, one level deeper; an array's are those of its
 * first element, with the samples of every element. */
struct layout_row {
	enum layout_row_kind kind;
	uint32_t depth;
	const struct member *member; /* NULL for the first row and for gaps. */
	const struct type *type;     /* As declared; NULL for gaps. */
	const char *path;            /* "lru.next", "shards[].lock"; an anonymous member has its parent's. */
	uint64_t offset, size;       /* From the start of the hot type. A bit-field has the bytes that it touches. */
	bool is_open;                /* Its members follow. */
	uint64_t open_size;          /* What they lie in: less than `size` in an array. */
	struct heat heat;            /* Its members' included. */
	struct tally_list own;       /* Those that no row below it has: in a record, the samples without a field. */
};

struct hot_type {
	const char *name;        /* Untrusted text. */
	const struct type *type; /* A record; or the scalar, where `name` says where it came from. */
	bool is_record;
	const struct binary *binary;    /* That of its hottest code. */
	const char *scope;              /* See struct attribution. */
	struct type_origin declared_at; /* Of a record. */
	struct heat heat;
	struct {
		struct layout_row *items;
		size_t count;
	} rows;
};

/* In the order in which summaries list them. */
enum sample_class { SAMPLE_TYPED, SAMPLE_NO_ACCESS, SAMPLE_STACK_OR_CONSTANT, SAMPLE_UNKNOWN, SAMPLE_CLASS_COUNT };

enum sample_class sample_class_of(const struct attribution *attribution);

struct hot_types {
	const struct slice *slice;
	VEC(struct hot_type) list;                         /* The hottest first. */
	struct sample_counts total;                        /* The whole event's. */
	struct sample_counts by_class[SAMPLE_CLASS_COUNT]; /* Of what passed the filter. */
	struct arena arena;
};

#define AUTO_HOT_TYPES CLEANUP(hot_types_free)

/* For a profile with layouts: the types that reach `percent_limit`. With a name, only those that it matches, and then
 * also where they lie inside other records. */
struct hot_types hot_types_build(const struct slice *slice, const char *name, double percent_limit);
void hot_types_free(struct hot_types *types);

struct hot_line {
	struct source_line line; /* Where it has no file, this stands for the whole function. */
	const char *function;    /* The symbol's name, or NULL. */
	struct heat heat;
};

typedef VEC(struct hot_line) hot_line_list;

/* The source lines of some samples, the hottest first. The caller frees the vector. */
hot_line_list hot_lines(const struct selected *selected, struct tally_list tallies);
/* The same, but with owners a library's line gives way to the program's own line that called it. */
hot_line_list hot_own_lines(const struct selected *selected, struct tally_list tallies);
struct heat heat_of(const struct profile *profile, struct tally_list tallies);
