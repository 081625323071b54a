#include "profile/callers.h"

#include "base/hash.h"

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
struct step {
	uint32_t node, row;
};

struct frame_step {
	struct step step;
	uint32_t context; /* The one that `step.row` holds for, counted from 1. */
};

/* A chain is the samples' own row and then a step for each frame. Stacks that differ only where the report does not
 * look, as in the addresses within a function, become one chain before the real work starts. */
struct search {
	struct histogram *histogram;
	const struct stacks *stacks;
	struct caller_options options;
	struct callers *callers;
	struct frame_step *frame_steps;
	uint32_t context;
	struct interner chains;
	VEC(struct step) chain;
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
		search->frame_steps[i].step = (struct step){entry->node, NO_ROW};
	}
}

static struct step step_of(struct search *search, const struct tally *tally, uint32_t frame)
{
	struct frame_step *known = &search->frame_steps[frame];
	if (known->context != search->context && search->options.children) {
		known->context = search->context;
		known->step.row = histogram_caller_row(search->histogram, tally, &search->stacks->frames.items[frame]);
	}
	return known->step;
}

static void add_to_chain(struct search *search, uint32_t index)
{
	const struct tally *tally = &search->histogram->tallies.items[index];
	const struct stack *stack = tally->stack == NO_STACK ? &(struct stack){0} : &search->stacks->list.items[tally->stack];
	uint32_t sampled = stack->depth ? stack_sampled_level(search->stacks, stack) : 0;
	struct step *steps = VEC_RESERVE(&search->chain, stack->depth + 1);
	steps[0] = (struct step){.row = search->histogram->row_of_tally[index]};
	for (uint32_t level = 0; level < stack->depth; level++) {
		struct step *step = &steps[search->options.caller_first ? stack->depth - level : level + 1];
		/* The sampled frame counts under the samples' own row. */
		*step = level == sampled ? (struct step){search->frame_steps[stack->frames[level]].step.node, NO_ROW}
		                         : step_of(search, tally, stack->frames[level]);
	}
	uint32_t chain = intern_bytes(&search->chains, steps, (stack->depth + 1) * sizeof(*steps));
	if (chain == search->callers->counts.count)
		VEC_PUSH(&search->callers->counts, (struct sample_counts){0});
	counts_add(&search->callers->counts.items[chain], tally->counts);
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
		VEC_PUSH(&contexts, (struct context){tally->data_source, tally->thread, tally->cpu, by_type ? tally->site : 0,
		                                     (uint32_t)contexts.count});
		is_mixed |= compare_contexts(contexts.items, VEC_LAST(&contexts)) != 0;
	}
	if (is_mixed && search->options.children)
		VEC_SORT(&contexts, compare_contexts);
	VEC_EACH (context, &contexts) {
		search->context += context == contexts.items || compare_contexts(context - 1, context) != 0;
		add_to_chain(search, context->tally);
	}
}

/* `counted` holds, for each row, one more than the last chain that it counted. */
static void follow_chain(struct search *search, uint32_t chain, uint32_t *counted)
{
	size_t size;
	const struct step *steps = interned_bytes(&search->chains, chain, &size);
	uint32_t length = (uint32_t)(size / sizeof(*steps)) - 1;
	uint32_t *nodes = search->options.paths && length ? ARENA_NEW(&search->callers->nodes, uint32_t, length) : NULL;
	for (uint32_t i = 0; nodes && i < length; i++)
		nodes[i] = steps[i + 1].node;
	for (uint32_t i = 0; i <= length; i++) {
		uint32_t row = steps[i].row, skipped = i ? i - 1 : 0;
		if (row == NO_ROW || counted[row] == chain + 1)
			continue;
		counted[row] = chain + 1;
		if (search->options.children)
			counts_add(&histogram_row(search->histogram, row)->children, search->callers->counts.items[chain]);
		if (nodes)
			VEC_PUSH(&search->callers->of_row.items[row], (struct call_path){nodes + skipped, length - skipped, chain});
	}
}

void callers_find(struct histogram *histogram, struct caller_options options, struct callers *callers)
{
	const struct stacks *stacks = &histogram->profile->stacks;
	AUTO_FREE struct frame_step *frame_steps = memory_zeroed(stacks->frames.count, sizeof(*frame_steps));
	struct search search = {histogram, stacks, options, callers, frame_steps};
	find_nodes(&search);
	find_chains(&search);
	while (callers->of_row.count < histogram->rows.count)
		VEC_PUSH(&callers->of_row, (call_paths){0});
	AUTO_FREE uint32_t *counted = memory_zeroed(histogram->rows.count, sizeof(*counted));
	for (uint32_t chain = 0; chain < callers->counts.count; chain++)
		follow_chain(&search, chain, counted);
	interner_free(&search.chains);
	VEC_FREE(&search.chain);
}

void callers_free(struct callers *callers)
{
	VEC_EACH (paths, &callers->of_row)
		VEC_FREE(paths);
	VEC_FREE(&callers->of_row);
	VEC_FREE(&callers->counts);
	arena_free(&callers->nodes);
}
