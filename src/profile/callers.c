#include "profile/callers.h"

/* All that decides a caller's row but the frame. */
struct context {
	uint64_t data_source;
	uint32_t thread, cpu, site;
	uint32_t tally; /* Not part of it. */
};

struct frame_row {
	uint32_t context; /* Counts from 1. */
	uint32_t row;
};

struct search {
	struct histogram *histogram;
	const struct stacks *stacks;
	struct caller_options options;
	struct callers *callers;
	struct frame_row *frame_rows;
	uint32_t context;
	VEC(uint32_t) counted_tally; /* For each row, one more than the last tally that it counted. */
};

static int compare_contexts(const void *left, const void *right)
{
	return memcmp(left, right, offsetof(struct context, tally));
}

static void cover_rows(struct search *search)
{
	while (search->counted_tally.count < search->histogram->rows.count) {
		VEC_PUSH(&search->counted_tally, 0);
		VEC_PUSH(&search->callers->of_row, (call_paths){0});
	}
}

static uint32_t row_of_frame(struct search *search, const struct tally *tally, uint32_t frame)
{
	struct frame_row *known = &search->frame_rows[frame];
	if (known->context != search->context) {
		*known =
			(struct frame_row){search->context, histogram_caller_row(search->histogram, tally,
		                                                                 &search->stacks->frames.items[frame])};
		cover_rows(search);
	}
	return known->row;
}

static void count_once(struct search *search, uint32_t row, struct call_path path)
{
	if (row == NO_ROW || search->counted_tally.items[row] == path.tally + 1)
		return;
	search->counted_tally.items[row] = path.tally + 1;
	if (search->options.children)
		counts_add(&histogram_row(search->histogram, row)->children,
		           search->histogram->tallies.items[path.tally].counts);
	if (search->options.paths && path.length)
		VEC_PUSH(&search->callers->of_row.items[row], path);
}

static void follow_stack(struct search *search, uint32_t index)
{
	const struct tally *tally = &search->histogram->tallies.items[index];
	struct call_path path = {.tally = index};
	const struct stack *stack = tally->stack == NO_STACK ? NULL : &search->stacks->list.items[tally->stack];
	if (stack)
		path = (struct call_path){stack->frames + (search->options.caller_first ? stack->depth - 1 : 0),
		                          stack->depth, index};
	count_once(search, search->histogram->row_of_tally[index], path);
	if (!stack || !search->options.children)
		return;
	/* It has just been counted, under the row of the samples. */
	const uint32_t *sampled = &stack->frames[stack_sampled_level(search->stacks, stack)];
	for (;; path.frame += search->options.caller_first ? -1 : 1) {
		if (path.frame != sampled)
			count_once(search, row_of_frame(search, tally, *path.frame), path);
		if (!--path.length)
			return;
	}
}

static bool sorts_by_type(const struct sort_keys *keys)
{
	VEC_EACH (key, keys)
		if (sort_key_is_type(*key))
			return true;
	return false;
}

/* Tallies are taken one context at a time, so that each frame's row is looked up once in it. */
void callers_find(struct histogram *histogram, struct caller_options options, struct callers *callers)
{
	const struct stacks *stacks = &histogram->profile->stacks;
	bool by_type = sorts_by_type(&histogram->options.keys), is_mixed = false;
	AUTO_VEC VEC(struct context) contexts = {0};
	VEC_EACH (tally, &histogram->tallies) {
		VEC_PUSH(&contexts, (struct context){tally->data_source, tally->thread, tally->cpu,
		                                     by_type ? tally->site : 0, (uint32_t)contexts.count});
		is_mixed |= compare_contexts(contexts.items, VEC_LAST(&contexts)) != 0;
	}
	if (is_mixed && options.children)
		VEC_SORT(&contexts, compare_contexts);

	AUTO_FREE struct frame_row *frame_rows = memory_zeroed(stacks->frames.count, sizeof(*frame_rows));
	struct search search = {histogram, stacks, options, callers, frame_rows};
	cover_rows(&search);
	VEC_EACH (context, &contexts) {
		search.context += context == contexts.items || compare_contexts(context - 1, context) != 0;
		follow_stack(&search, context->tally);
	}
	VEC_FREE(&search.counted_tally);
}

void callers_free(struct callers *callers)
{
	VEC_EACH (paths, &callers->of_row)
		VEC_FREE(paths);
	VEC_FREE(&callers->of_row);
}
