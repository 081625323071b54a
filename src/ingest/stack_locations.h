/* The distinct addresses in all workers' stacks, and the frames that they become. */
#pragma once
#include "base/workers.h"
#include "profile/frame_names.h"

struct location_key {
	struct image *image;
	link_addr address;
	uint32_t is_linked, is_kernel;
};

struct stack_location {
	struct location_key key;
	struct named_frames named;         /* While they are being named. */
	uint32_t first_frame, frame_count; /* In stacks->frames. */
};

/* `locations` is a table of struct stack_location. Returns an index in it. */
uint32_t stack_locations_add(struct table *locations, struct location_key key);
/* Adds to stacks->frames and stacks->functions, in an order that does not depend on that of the table. */
void stack_locations_name(struct table *locations, const struct stack_options *options, const struct workers *workers,
                          struct stacks *stacks);

/* A stack is interned as its frames and then its end, all 32-bit numbers. */
static inline struct stack interned_stack(const struct interner *interner, uint32_t id)
{
	size_t size;
	const uint32_t *numbers = interned_bytes(interner, id, &size);
	uint32_t depth = (uint32_t)(size / sizeof(*numbers)) - 1;
	return (struct stack){numbers, depth, numbers[depth]};
}
