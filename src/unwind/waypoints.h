/* The code addresses that stacks pass through, each resolved once. Not thread-safe: keep one set for each thread. */
#pragma once
#include "base/vec.h"
#include "debuginfo/cfi/cfi.h"
#include "process/walk.h"
#include "unwind/rule.h"

enum waypoint_role {
	WAYPOINT_RUNNING, /* The instruction at the address is about to run. */
	WAYPOINT_RETURN,  /* The address is where a call will return to. */
};

/* The same in every process that maps the image. */
struct waypoint_key {
	struct image *image; /* NULL where nothing was mapped. */
	uint64_t offset;     /* In the image's file; without one, the runtime address. */
	uint32_t role;       /* enum waypoint_role */
	uint16_t is_kernel, is_executable;
};

struct waypoint {
	struct waypoint_key key;
	struct unwind_rule rule; /* Through waypoint_rule(). */
	/* The last byte of the call where `in_call`, so that a call that ends a function
	 * stays in it. Unless `is_linked`, it is the key's offset. */
	link_addr address;
	uint32_t row; /* One more than its index in waypoints->rows, or 0. */
	bool is_linked, in_call;
	bool is_false_return; /* Nothing returns here: no call precedes it, and neither a signal nor a coroutine. */
};

/* What the innermost loop of unwinding reads. */
struct recent_waypoint {
	uint64_t address; /* At run time. */
	uint32_t scope;   /* Of the address space and the role; 0 in an unused entry. */
	uint32_t index;
};

enum { RECENT_WAYPOINT_BITS = 14 };

struct waypoints {
	struct table all;    /* Of struct waypoint. */
	struct table spaces; /* Of struct address_space, in the machine with this serial number: */
	uint64_t machine;
	uint32_t earlier_spaces;
	VEC(struct cfi_row) rows;
	struct rule_finder finder;
	const struct located_sample *located;
	uint32_t scope;
	struct recent_waypoint recent[1 << RECENT_WAYPOINT_BITS];
};

void waypoints_init(struct waypoints *waypoints);
void waypoints_free(struct waypoints *waypoints);
/* Addresses are looked up in this sample's address space from now on. */
void waypoints_enter(struct waypoints *waypoints, const struct located_sample *located);

uint32_t waypoints_resolve(struct waypoints *waypoints, runtime_addr address, enum waypoint_role role);
/* For naming a frame. The kernel's addresses are linked only now: unwinding does not wait for its symbols. */
const struct waypoint *waypoint_linked(struct waypoints *waypoints, uint32_t index);
void waypoint_read_rule(struct waypoints *waypoints, struct waypoint *waypoint);
/* For a rule with `has_row`. It lasts until the next call. */
const struct cfi_row *waypoint_row(struct waypoints *waypoints, struct waypoint *waypoint);

/* It moves when a waypoint is added. */
static inline struct waypoint *waypoint_at(const struct waypoints *waypoints, uint32_t index)
{
	return (struct waypoint *)waypoints->all.entries + index;
}

static inline uint32_t waypoints_find(struct waypoints *waypoints, runtime_addr address, enum waypoint_role role)
{
	uint32_t scope = waypoints->scope + role;
	struct recent_waypoint *recent =
		&waypoints->recent[(address.value + scope) * 0x9e3779b97f4a7c15 >> (64 - RECENT_WAYPOINT_BITS)];
	if (recent->address != address.value || recent->scope != scope)
		*recent = (struct recent_waypoint){address.value, scope, waypoints_resolve(waypoints, address, role)};
	return recent->index;
}

static inline const struct unwind_rule *waypoint_rule(struct waypoints *waypoints, struct waypoint *waypoint)
{
	if (waypoint->rule.kind == RULE_UNREAD)
		waypoint_read_rule(waypoints, waypoint);
	return &waypoint->rule;
}
