/* The code addresses that stacks pass through, each resolved once. Not thread-safe: keep one set for each thread. */
#pragma once
#include "base/vec.h"
#include "debuginfo/cfi.h"
#include "process/walk.h"
#include "unwind/rule.h"

enum spot_role {
	SPOT_RUNNING, /* The instruction at the address is about to run. */
	SPOT_RETURN,  /* The address is where a call will return to. */
};

/* The same in every process that maps the image. */
struct spot_key {
	struct image *image; /* NULL where nothing was mapped. */
	uint64_t offset;     /* In the image's file; without one, the runtime address. */
	uint32_t role;       /* enum spot_role */
	uint16_t is_kernel, is_executable;
};

struct spot {
	struct spot_key key;
	struct unwind_rule rule; /* Through spot_rule(). */
	/* What names the frame: the last byte of the call where `in_call`, so that a call that ends a function
	 * stays in it. Unless `is_linked`, it is the key's offset. */
	link_addr address;
	uint32_t row; /* One more than its index in spots->rows, or 0. */
	bool is_linked, in_call;
	bool is_false_return; /* Nothing returns here: no call precedes it, and neither a signal nor a coroutine. */
};

/* What the innermost loop of unwinding reads. */
struct recent_spot {
	uint64_t address; /* At run time. */
	uint32_t scope;   /* Of the address space and the role; 0 in an unused entry. */
	uint32_t index;
};

enum { RECENT_SPOT_BITS = 14 };

struct spots {
	struct table all;    /* Of struct spot. */
	struct table spaces; /* Of struct address_space. */
	VEC(struct cfi_row) rows;
	struct rule_finder finder;
	const struct located_sample *located;
	uint32_t scope;
	struct recent_spot recent[1 << RECENT_SPOT_BITS];
};

void spots_init(struct spots *spots);
void spots_free(struct spots *spots);
/* Addresses are looked up in this sample's address space from now on. */
void spots_enter(struct spots *spots, const struct located_sample *located);

uint32_t spots_resolve(struct spots *spots, runtime_addr address, enum spot_role role);
void spot_read_rule(struct spots *spots, struct spot *spot);
/* For a rule with `has_row`. It lasts until the next call. */
const struct cfi_row *spot_row(struct spots *spots, struct spot *spot);

/* It moves when a spot is added. */
static inline struct spot *spot_at(const struct spots *spots, uint32_t index)
{
	return (struct spot *)spots->all.entries + index;
}

static inline uint32_t spots_find(struct spots *spots, runtime_addr address, enum spot_role role)
{
	uint32_t scope = spots->scope + role;
	struct recent_spot *recent =
		&spots->recent[(address.value + scope) * 0x9e3779b97f4a7c15 >> (64 - RECENT_SPOT_BITS)];
	if (recent->address != address.value || recent->scope != scope)
		*recent = (struct recent_spot){address.value, scope, spots_resolve(spots, address, role)};
	return recent->index;
}

static inline const struct unwind_rule *spot_rule(struct spots *spots, struct spot *spot)
{
	if (spot->rule.kind == RULE_UNREAD)
		spot_read_rule(spots, spot);
	return &spot->rule;
}
