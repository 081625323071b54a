/* The steps of sharing_find(): from samples to the accesses of contested lines, and from those to words. */
#pragma once
#include "layout/sharing/sharing.h"

struct line_key {
	uint64_t input, memory; /* An address means something only in one address space of one recording. */
	uint64_t line;
};

/* One user's accesses from one site to one address. */
struct line_access {
	struct line_access_key {
		struct line_key line;
		const struct site *site;
		uint32_t offset, user;
	} key;
	struct sharing_user user;
	uint32_t pid, width;
	runtime_addr address;
	const struct accessed_global *global; /* That holds it, or NULL. */
	uint64_t global_offset;
	const struct allocation *allocation; /* Of the heap object that holds it, or NULL. */
	runtime_addr object;
	bool reads, writes;
	uint64_t samples, contended;
};

typedef VEC(struct line_access) line_accesses;

/* Of the lines that changed hands, sorted by line and offset. Adds to the totals of `sharing`. */
line_accesses contested_line_accesses(const struct selected *selected, struct sharing *sharing);

/* What an access touches. */
struct shared_object {
	const char *name;
	const char *global; /* The variable that holds it, or NULL. */
	const char *type_name, *field;
	const struct type *type; /* Or NULL. */
	const char *site;        /* Where it was allocated, or NULL. */
	runtime_addr start;      /* Of that allocation. */
};

struct shared_object shared_object_of(const struct profile *profile, struct arena *arena,
                                      const struct line_access *access);
/* `objects` lies beside finding->uses. */
const char *sharing_fix(struct sharing *sharing, const struct sharing_finding *finding,
                        const struct shared_object *objects);

struct line_bytes {
	uint32_t start, end;
};

/* An access to a part of a lock uses all of it, since its parts cannot be moved apart. */
struct line_bytes bytes_used(const struct profile *profile, const struct line_access *access);
bool site_takes_lock(const struct profile *profile, const struct site *site);
/* Sets the finding's `lock` and `callers`, if any of its accesses is to a lock. */
void describe_lock(const struct profile *profile, struct arena *arena, const struct line_access *const *accesses,
                   size_t count, struct sharing_finding *finding);
