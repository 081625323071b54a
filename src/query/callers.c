#include "query/callers.h"

#include <sys/param.h>

/* All that decides a caller's row but the frame. */
struct context {
	uint64_t data_source, time, allocation;
	uint32_t thread, cpu, site;
	uint32_t tally; /* Not part of it. */
};

struct node_entry {
	struct {
		uint64_t place;
		uint32_t function, line;
	} key;
	uint32_t node;
};

/* What the report makes of one frame. */
struct frame_view {
	uint32_t row;
	uint32_t context; /* The one that `row` holds for, counted from 1. */
};

/* Stacks that differ only where the report does not look, as in the addresses within a function, become one chain
 * before the real work starts. */
struct chain_key {
	uint32_t context, own_row;
	uint32_t stack; /* Only where rows tell the addresses of a function apart. */
};

/* The chain whose rows are being counted. */
struct followed_chain {
	uint32_t index;
	uint32_t shared; /* How many nodes it starts with as the chain before it does. */
	struct sample_counts counts;
};

struct search {
	struct histogram *histogram;
	const struct stacks *stacks;
	struct caller_options options;
	struct callers *callers;
	struct frame_view *frames;
	uint32_t *node_of_frame;
	bool rows_by_address;
	VEC(uint32_t) counted_chain; /* For each row, one more than the last chain that it counted. */
};

static int compare_contexts(const void *left, const void *right)
{
	return memcmp(left, right, offsetof(struct context, tally));
}

static void find_nodes(struct search *search)
{
	AUTO_TABLE struct table nodes = TABLE_OF(struct node_entry, key);
	for (uint32_t i = 0; i < search->stacks->frames.count; i++) {
		const struct stack_frame *frame = &search->stacks->frames.items[i];
		struct node_entry wanted = {{.function = frame->function}};
		if (search->options.key != CALL_KEY_FUNCTION) {
			bool by_line = search->options.key == CALL_KEY_SOURCE_LINE && frame->line.file;
			wanted.key.place = by_line ? (uintptr_t)frame->line.file : frame->location->address.value;
			wanted.key.line = frame->line.line;
		}
		bool added;
		struct node_entry *entry = table_add(&nodes, &wanted.key, &added);
		entry->node = added ? i : entry->node;
		search->node_of_frame[i] = entry->node;
	}
}

static const struct stack *stack_of(const struct search *search, const struct tally *tally)
{
	static const struct stack none;
	return tally->stack == NO_ID ? &none : &search->stacks->list.items[tally->stack];
}

static const struct chain_key *key_of(const struct found_chain *chain)
{
	return chain->key;
}

static int compare_chains(const void *left, const void *right)
{
	const struct found_chain *a = left, *b = right;
	return COMPARE(key_of(a)->context, key_of(b)->context) ?:
	       memcmp(a->nodes.items, b->nodes.items, MIN(a->nodes.count, b->nodes.count) * sizeof(uint32_t)) ?:
	       COMPARE(a->nodes.count, b->nodes.count) ?: COMPARE(a->first_tally, b->first_tally);
}

static struct context context_of(const struct tally *tally, const struct profile_wants *wants, uint32_t index)
{
	return (struct context){wants->data_sources ? tally->data_source : 0,
	                        tally->time,
	                        wants->types ? tally->allocation : 0,
	                        wants->commands ? tally->thread : 0,
	                        wants->cpus ? tally->cpu : 0,
	                        wants->types ? tally->site : 0,
	                        index};
}

/* Tallies are taken one context at a time, so that each frame's row is looked up once in it. A filter on code drops
 * some tallies whose callers it passes. */
static void find_chains(struct search *search)
{
	const struct histogram *histogram = search->histogram;
	const struct slice *slice = histogram->slice;
	bool is_mixed = false;
	AUTO_VEC VEC(struct context) contexts = {0};
	VEC_EACH (tally, &slice->all) {
		VEC_PUSH(&contexts, context_of(tally, &slice->selected->selection.wants, (uint32_t)contexts.count));
		is_mixed |= compare_contexts(contexts.items, VEC_LAST(&contexts)) != 0;
	}
	if (is_mixed && search->options.children)
		VEC_SORT(&contexts, compare_contexts);
	uint32_t number = 0;
	VEC_EACH (context, &contexts) {
		number += context == contexts.items ||
		          (search->options.children && compare_contexts(context - 1, context) != 0);
		const struct tally *tally = &slice->all.items[context->tally];
		struct chain_key key = {number,
		                        context->tally < slice->tallies.count ? histogram->row_of_tally[context->tally]
		                                                              : NO_ROW,
		                        search->rows_by_address ? tally->stack : 0};
		chains_add(&search->callers->found, tally, &key);
	}
}

static void cover_rows(struct search *search)
{
	while (search->counted_chain.count < search->histogram->rows.count) {
		VEC_PUSH(&search->counted_chain, 0);
		VEC_PUSH(&search->callers->of_row, (call_paths){0});
	}
}

static uint32_t row_of_frame(struct search *search, const struct tally *tally, uint32_t context, uint32_t frame)
{
	struct frame_view *view = &search->frames[frame];
	if (view->context != context) {
		view->context = context;
		view->row = histogram_caller_row(search->histogram, tally, frame);
		cover_rows(search);
	}
	return view->row;
}

static inline void add_path(call_paths *paths, const struct followed_chain *chain, uint32_t start)
{
	struct call_path *last = paths->count ? VEC_LAST(paths) : NULL;
	if (last && last->end_chain == chain->index && last->start == start && start < chain->shared)
		last->end_chain++;
	else
		VEC_PUSH(paths, (struct call_path){chain->index, chain->index + 1, start});
}

/* False where the row is filtered out, or has counted the chain already. */
static inline bool count_once(struct search *search, const struct followed_chain *chain, uint32_t row, uint32_t level)
{
	if (row == NO_ROW || search->counted_chain.items[row] == chain->index + 1)
		return false;
	search->counted_chain.items[row] = chain->index + 1;
	if (search->options.children) {
		struct histogram_row *counted = histogram_row(search->histogram, row);
		counts_add(&counted->children, chain->counts);
		counted->height = MAX(counted->height, level);
	}
	return true;
}

static struct followed_chain list_chain(struct search *search, const struct found_chain *found)
{
	struct followed_chain chain = {(uint32_t)search->callers->chains.count, 0, found->counts};
	struct sample_counts running_total = found->counts;
	if (chain.index)
		counts_add(&running_total, VEC_LAST(&search->callers->chains)->running_total);
	if (chain.index && key_of(found - 1)->context == key_of(found)->context)
		chain.shared = (uint32_t)node_runs_agree_for(found[-1].nodes, found->nodes);
	VEC_PUSH(&search->callers->chains, (struct chain){found->nodes, running_total});
	return chain;
}

static void follow_chain(struct search *search, const struct found_chain *found)
{
	struct followed_chain chain = list_chain(search, found);
	const struct stack *stack = stack_of(search, found->first_tally);
	bool keeps_paths = search->options.paths && stack->depth;
	uint32_t sampled = stack->depth ? stack_sampled_level(search->stacks, stack) : 0;
	if (count_once(search, &chain, key_of(found)->own_row, sampled) && keeps_paths)
		add_path(&search->callers->of_row.items[key_of(found)->own_row], &chain, 0);
	for (uint32_t i = 0; search->options.children && i < stack->depth; i++) {
		uint32_t level = chain_level(&search->callers->found, stack->depth, i);
		/* That frame has just been counted, under the samples' own row. */
		if (level == sampled)
			continue;
		uint32_t row = row_of_frame(search, found->first_tally, key_of(found)->context, stack->frames[level]);
		if (count_once(search, &chain, row, level) && keeps_paths)
			add_path(&search->callers->of_row.items[row], &chain, i);
	}
}

void callers_find(struct histogram *histogram, struct caller_options options, struct callers *callers)
{
	const struct stacks *stacks = &histogram->slice->selected->stacks;
	AUTO_FREE struct frame_view *frames = memory_zeroed(stacks->frames.count, sizeof(*frames));
	AUTO_FREE uint32_t *node_of_frame = memory_zeroed(stacks->frames.count, sizeof(*node_of_frame));
	struct search search = {histogram, stacks, options, callers, frames, node_of_frame};
	for (size_t i = 0; i < histogram->options.keys.count; i++)
		search.rows_by_address |= histogram->options.keys.items[i]->parts_functions;
	callers->found =
		(struct chain_set){stacks, node_of_frame, options.caller_first, .key_size = sizeof(struct chain_key)};
	find_nodes(&search);
	find_chains(&search);
	VEC_SORT(&callers->found.found, compare_chains);
	cover_rows(&search);
	VEC_EACH (chain, &callers->found.found)
		follow_chain(&search, chain);
	VEC_FREE(&callers->found.found);
	VEC_FREE(&search.counted_chain);
}

void callers_free(struct callers *callers)
{
	VEC_EACH (paths, &callers->of_row)
		VEC_FREE(paths);
	VEC_FREE(&callers->of_row);
	VEC_FREE(&callers->chains);
	chains_free(&callers->found);
}
