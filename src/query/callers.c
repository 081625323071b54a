#include "query/callers.h"

#include "base/hash.h"

#include <sys/param.h>

/* All that decides a caller's row but the frame. */
struct context {
	uint64_t data_source;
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
	uint32_t node, row;
	uint32_t context; /* The one that `row` holds for, counted from 1. */
};

/* Stacks that differ only where the report does not look, as in the addresses within a function, become one chain
 * before the real work starts. It is interned as this, followed by its nodes. */
struct chain_key {
	uint32_t context, own_row;
	uint32_t stack; /* Only where rows tell the addresses of a function apart. */
};

enum { CHAIN_KEY_WORDS = sizeof(struct chain_key) / sizeof(uint32_t) };

struct found_chain {
	const struct chain_key *key;
	struct node_run nodes;
	struct sample_counts counts;
	const struct tally *first_tally;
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
	bool rows_by_address;
	VEC(uint32_t) words;
	VEC(struct found_chain) found;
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
			wanted.key.place = by_line ? hash_string(frame->line.file) : frame->address.value;
			wanted.key.line = frame->line.line;
		}
		bool added;
		struct node_entry *entry = table_add(&nodes, &wanted.key, &added);
		entry->node = added ? i : entry->node;
		search->frames[i].node = entry->node;
	}
}

static const struct stack *stack_of(const struct search *search, const struct tally *tally)
{
	static const struct stack none;
	return tally->stack == NO_STACK ? &none : &search->stacks->list.items[tally->stack];
}

static uint32_t level_at(const struct search *search, const struct stack *stack, uint32_t position)
{
	return search->options.caller_first ? stack->depth - 1 - position : position;
}

static void add_to_chain(struct search *search, uint32_t index, uint32_t context)
{
	const struct tally *tally = &search->histogram->tallies.items[index];
	const struct stack *stack = stack_of(search, tally);
	struct chain_key key = {context, search->histogram->row_of_tally[index],
	                        search->rows_by_address ? tally->stack : 0};
	uint32_t *words = VEC_RESERVE(&search->words, CHAIN_KEY_WORDS + stack->depth);
	memcpy(words, &key, sizeof(key));
	for (uint32_t i = 0; i < stack->depth; i++)
		words[CHAIN_KEY_WORDS + i] = search->frames[stack->frames[level_at(search, stack, i)]].node;
	uint32_t chain =
		intern_bytes(&search->callers->chain_nodes, words, (CHAIN_KEY_WORDS + stack->depth) * sizeof(*words));
	if (chain == search->found.count) {
		const struct chain_key *kept = interned_bytes(&search->callers->chain_nodes, chain, NULL);
		VEC_PUSH(
			&search->found,
			(struct found_chain){kept, {(const uint32_t *)(kept + 1), stack->depth}, .first_tally = tally});
	}
	counts_add(&search->found.items[chain].counts, tally->counts);
}

static int compare_chains(const void *left, const void *right)
{
	const struct found_chain *a = left, *b = right;
	return COMPARE(a->key->context, b->key->context) ?:
	       memcmp(a->nodes.items, b->nodes.items, MIN(a->nodes.count, b->nodes.count) * sizeof(uint32_t)) ?:
	       COMPARE(a->nodes.count, b->nodes.count) ?: COMPARE(a->first_tally, b->first_tally);
}

static bool sorts_by_type(const struct sort_keys *keys)
{
	VEC_EACH (key, keys)
		if (sort_key_is_type(*key))
			return true;
	return false;
}

/* Tallies are taken one context at a time, so that each frame's row is looked up once in it. */
static void find_chains(struct search *search)
{
	bool by_type = sorts_by_type(&search->histogram->options.keys), is_mixed = false;
	AUTO_VEC VEC(struct context) contexts = {0};
	VEC_EACH (tally, &search->histogram->tallies) {
		VEC_PUSH(&contexts, (struct context){tally->data_source, tally->thread, tally->cpu,
		                                     by_type ? tally->site : 0, (uint32_t)contexts.count});
		is_mixed |= compare_contexts(contexts.items, VEC_LAST(&contexts)) != 0;
	}
	if (is_mixed && search->options.children)
		VEC_SORT(&contexts, compare_contexts);
	uint32_t number = 0;
	VEC_EACH (context, &contexts) {
		number += context == contexts.items ||
		          (search->options.children && compare_contexts(context - 1, context) != 0);
		add_to_chain(search, context->tally, number);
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
		view->row = histogram_caller_row(search->histogram, tally, &search->stacks->frames.items[frame]);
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
	if (chain.index && found[-1].key->context == found->key->context)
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
	if (count_once(search, &chain, found->key->own_row, sampled) && keeps_paths)
		add_path(&search->callers->of_row.items[found->key->own_row], &chain, 0);
	for (uint32_t i = 0; search->options.children && i < stack->depth; i++) {
		uint32_t level = level_at(search, stack, i);
		/* That frame has just been counted, under the samples' own row. */
		if (level == sampled)
			continue;
		uint32_t row = row_of_frame(search, found->first_tally, found->key->context, stack->frames[level]);
		if (count_once(search, &chain, row, level) && keeps_paths)
			add_path(&search->callers->of_row.items[row], &chain, i);
	}
}

void callers_find(struct histogram *histogram, struct caller_options options, struct callers *callers)
{
	const struct stacks *stacks = &histogram->profile->stacks;
	const struct sort_keys *keys = &histogram->options.keys;
	AUTO_FREE struct frame_view *frames = memory_zeroed(stacks->frames.count, sizeof(*frames));
	struct search search = {histogram, stacks, options, callers, frames};
	search.rows_by_address = sort_keys_have(keys, SORT_SYMBOL_OFFSET) || sort_keys_have(keys, SORT_SOURCE_LINE) ||
	                         sort_keys_have(keys, SORT_SOURCE_FILE);
	find_nodes(&search);
	find_chains(&search);
	VEC_SORT(&search.found, compare_chains);
	cover_rows(&search);
	VEC_EACH (chain, &search.found)
		follow_chain(&search, chain);
	VEC_FREE(&search.words);
	VEC_FREE(&search.found);
	VEC_FREE(&search.counted_chain);
}

void callers_free(struct callers *callers)
{
	VEC_EACH (paths, &callers->of_row)
		VEC_FREE(paths);
	VEC_FREE(&callers->of_row);
	VEC_FREE(&callers->chains);
	interner_free(&callers->chain_nodes);
}
