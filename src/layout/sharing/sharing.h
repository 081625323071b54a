/* Finds cache lines that threads take from one another: several use the line, in turns, and one of them writes.
 * It needs each sample's data address, which the hardware gives, or the sampled registers. */
#pragma once
#include "query/selection.h"

/* In false sharing the threads use different bytes of the line; in true sharing, the same ones. */
enum sharing_kind { SHARING_FALSE, SHARING_TRUE };

/* Where the samples name them, the kernel's data is used by CPUs, and Go's by goroutines, which change threads. */
enum user_kind { USER_THREAD, USER_CPU, USER_GOROUTINE };

struct sharing_user {
	uint32_t id;
	enum user_kind kind;
	const char *comm; /* Only of a thread. */
};

struct sharing_users {
	const struct sharing_user *items;
	size_t count;
};

/* The accesses of one source line to one place in the cache line. All text is untrusted. */
struct sharing_use {
	uint32_t offset, width; /* In the cache line. */
	const char *object;     /* "ports[0]", "struct conn at 0x5581c0", or the bare address. Never NULL. */
	const char *type_name;  /* Of the record or the scalar's source; or NULL. */
	const char *field;      /* "rx"; NULL outside a record. */
	const char *function;   /* Or NULL. */
	const struct attribution *attribution;
	struct source_line line;
	bool reads, writes, is_atomic;
	struct sharing_users users;
	uint64_t samples;
	uint64_t contended; /* Samples that the hardware saw hit a line modified in another core (HITM). */
};

/* A line of the program's own that takes or releases a lock. */
struct lock_caller {
	const char *function; /* Or NULL. */
	struct source_line line;
	uint64_t samples;
};

/* The hottest of the cache lines that are shared in one way through the same fields. */
struct sharing_finding {
	enum sharing_kind kind;
	runtime_addr address; /* Of the line. */
	uint32_t pid;
	const char *objects; /* Those of `uses`, joined by ", ". */
	const char *fields;  /* Likewise; a use outside a record gives its object. */
	struct {
		const struct sharing_use *items;
		size_t count;
	} uses; /* By offset. */
	struct sharing_users users;
	uint64_t line_count;         /* How many lines it stands for. */
	uint64_t samples, contended; /* Of all those lines. */
	const char *lock;            /* Its name, where what is shared is a lock; else NULL. */
	struct {
		const struct lock_caller *items;
		size_t count;
	} callers; /* Of the lock, the most sampled first. Only in a profile with owners. */
	const char *fix;
};

struct sharing {
	VEC(struct sharing_finding) findings; /* The most contended, then the most sampled, first. */
	uint32_t line_size;
	uint64_t samples;           /* Of all events. */
	uint64_t addressed_samples; /* Those whose data address is known. */
	uint64_t contended;
	bool can_address;      /* The recording has data addresses or registers. */
	bool has_data_sources; /* So `contended` means something. */
	const struct profile *profile;
	struct arena arena;
};

#define AUTO_SHARING CLEANUP(sharing_free)

/* For a profile with addresses, which must outlive the result. */
struct sharing sharing_find(const struct selected *selected);
void sharing_free(struct sharing *sharing);

/* "false" or "true". */
static inline const char *sharing_kind_key(enum sharing_kind kind)
{
	return kind == SHARING_TRUE ? "true" : "false";
}
