#include "query/chains.h"

#include "query/histogram.h"

#include <sys/param.h>

uint32_t chains_add(struct chain_set *set, const struct tally *tally, const void *key)
{
	const struct stack *stack = tally->stack == NO_ID ? &(struct stack){0} : &set->stacks->list.items[tally->stack];
	uint32_t depth = set->depth_limit ? MIN(stack->depth, set->depth_limit) : stack->depth;
	size_t key_words = set->key_size / sizeof(uint32_t);
	uint32_t *words = VEC_RESERVE(&set->words, key_words + depth);
	if (key)
		memcpy(words, key, set->key_size);
	for (uint32_t i = 0; i < depth; i++) {
		uint32_t frame = stack->frames[chain_level(set, depth, i)];
		words[key_words + i] =
			set->node_of_frame ? set->node_of_frame[frame] : set->stacks->frames.items[frame].function;
	}
	uint32_t id = intern_bytes(&set->interned, words, (key_words + depth) * sizeof(*words));
	if (id == set->found.count) {
		const uint32_t *kept = interned_bytes(&set->interned, id, NULL);
		VEC_PUSH(&set->found, (struct found_chain){kept, {kept + key_words, depth}, .first_tally = tally});
	}
	counts_add(&set->found.items[id].counts, tally->counts);
	return id;
}

static int hottest_first(const void *left, const void *right)
{
	const struct found_chain *a = left, *b = right;
	return counts_compare_falling(a->counts, b->counts) ?: COMPARE(a->first_tally, b->first_tally);
}

void chains_sort_hottest_first(struct chain_set *set)
{
	VEC_SORT(&set->found, hottest_first);
}

void chains_free(struct chain_set *set)
{
	VEC_FREE(&set->found);
	VEC_FREE(&set->words);
	interner_free(&set->interned);
}
