#include "base/table.h"
#include "query/overloads.h"
#include "query/selection.h"

#include <inttypes.h>
#include <sys/param.h>

struct function_key {
	const struct binary *binary;
	const struct function *function;
	const char *inlined_name;
	uint64_t bare_address, is_kernel;
};

struct frame_run {
	uint32_t first, count;
};

struct speller {
	const struct profile *profile;
	const struct stack_options *options;
	struct stacks *stacks;
	struct table functions;
	struct frame_run *of_location;
};

static void add_frame(struct speller *speller, const struct code_location *location, const char *inlined_name,
                      struct source_line line, uint32_t first_line)
{
	struct stacks *stacks = speller->stacks;
	const struct function *function = inlined_name ? NULL : profile_function(speller->profile, location->function);
	struct function_key key = {profile_binary(speller->profile, location->binary), function, inlined_name,
	                           function || inlined_name ? 0 : location->address.value, location->is_kernel};
	uint32_t index = (uint32_t)table_index(&speller->functions, table_add(&speller->functions, &key, NULL));
	if (index == stacks->functions.count) {
		const char *name =
			function ? function_shown_name(speller->profile, function, &stacks->arena) : inlined_name;
		VEC_PUSH(&stacks->functions,
		         (struct stack_function){name ? name
		                                      : arena_format(&stacks->arena, "0x%016" PRIx64, key.bare_address),
		                                 key.binary, function, inlined_name != NULL, location->is_kernel});
	}
	VEC_PUSH(&stacks->frames, (struct stack_frame){index, location, line, first_line});
}

static void add_frames(struct speller *speller)
{
	VEC_EACH (location, &speller->profile->locations) {
		struct frame_run *run = &speller->of_location[location - speller->profile->locations.items];
		struct source_line line = location->line;
		run->first = (uint32_t)speller->stacks->frames.count;
		size_t inlined_count =
			speller->options->inlines ? MIN(location->inlined.count, INLINED_FRAMES_LIMIT - 1) : 0;
		for (size_t i = 0; i < inlined_count; i++) {
			const struct inlined_call *call =
				&speller->profile->inlined_calls.items[location->inlined.items[i]];
			add_frame(speller, location, call->name, line, call->first_line);
			line = call->at;
		}
		add_frame(speller, location, NULL, line, location->first_line);
		run->count = (uint32_t)inlined_count + 1;
	}
}

static uint32_t *append_run(uint32_t *frames, struct frame_run run)
{
	for (uint32_t i = 0; i < run.count; i++)
		*frames++ = run.first + i;
	return frames;
}

static struct stack spell_stack(const struct speller *speller, uint32_t leaf, uint32_t callers_id)
{
	struct caller_stack callers = {.end = STACK_NOT_RECORDED};
	if (callers_id != NO_ID)
		callers = speller->profile->stacks.items[callers_id];
	if (speller->options->max_depth && callers.locations.count >= speller->options->max_depth) {
		callers.locations.count = speller->options->max_depth - 1;
		callers.end = STACK_DEPTH_LIMIT;
	}
	uint32_t depth = speller->of_location[leaf].count;
	VEC_EACH (location, &callers.locations)
		depth += speller->of_location[*location].count;
	uint32_t *frames = ARENA_NEW(&speller->stacks->arena, uint32_t, depth);
	uint32_t *next = append_run(frames, speller->of_location[leaf]);
	VEC_EACH (location, &callers.locations)
		next = append_run(next, speller->of_location[*location]);
	return (struct stack){frames, depth, callers.end};
}

void stacks_spell_out(struct selected *selected)
{
	const struct profile *profile = selected->profile;
	AUTO_FREE struct frame_run *of_location = memory_zeroed(profile->locations.count, sizeof(*of_location));
	struct speller speller = {profile,
	                          &selected->selection.wants.stack_options,
	                          &selected->stacks,
	                          {sizeof(struct function_key), sizeof(struct function_key)},
	                          of_location};
	add_frames(&speller);
	AUTO_TABLE struct table spelled = {2 * sizeof(uint32_t), 2 * sizeof(uint32_t)};
	VEC_EACH (tally, &selected->tallies) {
		uint32_t key[] = {selected_location(selected, tally->site), tally->stack};
		tally->stack = (uint32_t)table_index(&spelled, table_add(&spelled, key, NULL));
		if (tally->stack == selected->stacks.list.count)
			VEC_PUSH(&selected->stacks.list, spell_stack(&speller, key[0], key[1]));
	}
	table_free(&speller.functions);
}

void stacks_free(struct stacks *stacks)
{
	VEC_FREE(&stacks->list);
	VEC_FREE(&stacks->frames);
	VEC_FREE(&stacks->functions);
	arena_free(&stacks->arena);
}
