#include "ingest/stack_leaves.h"

#include "ingest/stack_locations.h"

static uint32_t rebuild_stack(struct stacks *stacks, const struct stack_location *leaf, const struct stack *old)
{
	struct stack callers = {.end = STACK_NOT_RECORDED};
	if (old) {
		callers = *old;
		uint32_t replaced = stack_sampled_level(stacks, &callers) + 1;
		callers.frames += replaced;
		callers.depth -= replaced;
	}
	uint32_t depth = leaf->frame_count + callers.depth;
	AUTO_FREE uint32_t *frames = memory_resize(NULL, depth + 1, sizeof(*frames));
	for (uint32_t level = 0; level < depth; level++)
		frames[level] = level < leaf->frame_count ? leaf->first_frame + level
		                                          : callers.frames[level - leaf->frame_count];
	frames[depth] = callers.end;
	uint32_t index = intern_bytes(&stacks->frame_lists, frames, (depth + 1) * sizeof(*frames));
	if (index == stacks->list.count)
		VEC_PUSH(&stacks->list, interned_stack(&stacks->frame_lists, index));
	return index;
}

void stacks_start_at_sites(struct profile *profile, const struct workers *workers)
{
	AUTO_TABLE struct table locations = TABLE_OF(struct stack_location, key);
	AUTO_VEC VEC(uint32_t) location_of_site = {0};
	VEC_EACH (site, &profile->sites)
		VEC_PUSH(&location_of_site,
		         stack_locations_add(&locations, (struct location_key){site->image, site->charged,
		                                                               site->is_linked, site->is_kernel}));
	stack_locations_name(&locations, &profile->wants.stack_options, workers, &profile->stacks);

	struct stacks *stacks = &profile->stacks;
	AUTO_FREE struct stack *old_stacks = stacks->list.items;
	struct interner old_frames = stacks->frame_lists;
	stacks->list = (__typeof__(stacks->list)){0};
	stacks->frame_lists = (struct interner){0};
	VEC_EACH (tally, &profile->tallies)
		tally->stack = rebuild_stack(stacks, table_at(&locations, location_of_site.items[tally->site]),
		                             tally->stack == NO_STACK ? NULL : &old_stacks[tally->stack]);
	interner_free(&old_frames);
}
