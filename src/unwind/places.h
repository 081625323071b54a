/* The code addresses that stacks pass through, each resolved once. Not thread-safe: keep one set for each thread. */
#pragma once
#include "base/vec.h"
#include "debuginfo/cfi.h"
#include "process/walk.h"
#include "unwind/rule.h"

enum place_role {
	PLACE_RUNNING, /* The instruction at the address is about to run. */
	PLACE_RETURN,  /* The address is where a call will return to. */
};

/* The same in every process that maps the image. */
struct place_key {
	struct image *image; /* NULL where nothing was mapped. */
	uint64_t offset;     /* In the image's file; without one, the runtime address. */
	uint32_t role;       /* enum place_role */
	uint16_t is_kernel, is_executable;
};

struct place {
	struct place_key key;
	struct unwind_rule rule; /* Through place_rule(). */
	/* What names the frame: the last byte of the call where `in_call`, so that a call that ends a function
	 * stays in it. Unless `is_linked`, it is the key's offset. */
	link_addr address;
	uint32_t row; /* One more than its index in places->rows, or 0. */
	bool is_linked, in_call;
	bool is_false_return; /* Nothing returns here: no call precedes it, and neither a signal nor a coroutine. */
};

/* What the innermost loop of unwinding reads. */
struct recent_place {
	uint64_t address; /* At run time. */
	uint32_t scope;   /* Of the address space and the role; 0 in an unused entry. */
	uint32_t index;
};

enum { RECENT_PLACE_BITS = 14 };

struct places {
	struct table all;    /* Of struct place. */
	struct table spaces; /* Of struct address_space. */
	VEC(struct cfi_row) rows;
	struct rule_finder finder;
	const struct located_sample *located;
	uint32_t scope;
	struct recent_place recent[1 << RECENT_PLACE_BITS];
};

void places_init(struct places *places);
void places_free(struct places *places);
/* Addresses are looked up in this sample's address space from now on. */
void places_enter(struct places *places, const struct located_sample *located);

uint32_t places_resolve(struct places *places, runtime_addr address, enum place_role role);
void place_read_rule(struct places *places, struct place *place);
/* For a rule with `has_row`. It lasts until the next call. */
const struct cfi_row *place_row(struct places *places, struct place *place);

/* It moves when a place is added. */
static inline struct place *place_at(const struct places *places, uint32_t index)
{
	return (struct place *)places->all.entries + index;
}

static inline uint32_t places_find(struct places *places, runtime_addr address, enum place_role role)
{
	uint32_t scope = places->scope + role;
	struct recent_place *recent =
		&places->recent[(address.value + scope) * 0x9e3779b97f4a7c15 >> (64 - RECENT_PLACE_BITS)];
	if (recent->address != address.value || recent->scope != scope)
		*recent = (struct recent_place){address.value, scope, places_resolve(places, address, role)};
	return recent->index;
}

static inline const struct unwind_rule *place_rule(struct places *places, struct place *place)
{
	if (place->rule.kind == RULE_UNREAD)
		place_read_rule(places, place);
	return &place->rule;
}
