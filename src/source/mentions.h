/* The memory that a C or C++ statement names, found by giving its expressions types. It is no compiler: what it does
 * not understand has no type, and the rest is still read. */
#pragma once
#include "source/sources.h"
#include "types/type.h"

/* What names mean where the statement stands. Each gives NULL for one that it does not know. */
struct names {
	void *context;
	const struct type *(*variable)(void *context, const char *name);
	const struct type *(*type)(void *context, const char *name, bool is_tag);
	const struct type *(*result)(void *context, const char *function);
	/* The record that a member is taken to be of, where the expression before it has no type. */
	const struct type *(*owner)(void *context, const char *member);
	const struct type *own_class; /* Resolved; or NULL. */
};

/* `event->data.mapping.pairs.start` is about as long as paths are written. */
enum { MENTION_NAME_LIMIT = 5 };

/* Something that is reached through a pointer: `p->a.b`, `p[i].a`, `*p`. */
struct mention {
	const struct type *record; /* That the pointer is to, resolved; NULL where it is to anything else. */
	uint64_t size;             /* Of what is named; 0 where that is not known. */
	int64_t offset;            /* In the record, with indexes that vary as 0. */
	int64_t bias;              /* The constant that was added to the pointer, in bytes. */
	const char *names[MENTION_NAME_LIMIT + 1]; /* Of its first members, up to a NULL. */
	uint32_t stride;                           /* Of an index that varies inside the record, or 0. */
	bool is_element;                           /* An index that varies chooses the record. */
	bool is_bit_field, is_aggregate;
	bool is_cast;    /* A cast gave the pointer its type. */
	bool is_guessed; /* `owner` did. */
	bool is_focused; /* The column points at it. */
	bool is_written, is_only_written;
	bool is_untouched; /* Only its address or size is taken. */
};

typedef VEC(struct mention) mention_vec;

void mentions_in(const struct statement *statement, const struct names *names, mention_vec *mentions);

/* A resolved record's member of this name, in a base or an anonymous member too, and its offset; or NULL. */
const struct member *member_named(const struct type *record, const char *name, uint64_t *offset);
