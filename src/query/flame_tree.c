#include "query/flame_tree.h"

/* Adds the tally to the child of `parent` with this name, and returns that child. */
static uint32_t descend(struct flame_tree *tree, uint32_t parent, const char *name, enum flame_kind kind,
                        const struct tally *tally)
{
	struct flame_key key = {parent, intern_bytes(&tree->names, name, strlen(name)), kind};
	struct flame_node *node = table_add(&tree->nodes, &key, NULL);
	counts_add(&node->counts, tally->counts);
	return (uint32_t)table_index(&tree->nodes, node);
}

static uint32_t descend_code(struct flame_tree *tree, uint32_t node, const struct profile *profile,
                             const struct place *place)
{
	const struct tally *tally = place->tally;
	if (tally->stack == NO_STACK) {
		const char *name = place_function_name(place);
		node = descend(tree, node, place_image_name(place), FLAME_ROOT, tally);
		return descend(tree, node, name ? name : "[unknown]", place->is_kernel ? FLAME_KERNEL : FLAME_FUNCTION,
		               tally);
	}
	const struct stack *stack = &profile->stacks.list.items[tally->stack];
	for (uint32_t level = stack->depth; level-- > 0;) {
		const struct stack_function *function = stack_function_at(&profile->stacks, stack, level);
		enum flame_kind kind = function->is_kernel ? FLAME_KERNEL : FLAME_FUNCTION;
		node = descend(tree, node, function->name, function->is_inlined ? FLAME_INLINED : kind, tally);
	}
	return node;
}

static void add_tally(struct flame_tree *tree, const struct profile *profile, const struct place *place)
{
	uint32_t node = descend_code(tree, descend(tree, NO_ROW, "all", FLAME_ROOT, place->tally), profile, place);
	const struct attribution *access = profile->sites.items[place->tally->site].folded;
	if (!attribution_is_typed(access))
		return;
	AUTO_FREE char *name = access->field ? string_format("%s.%s", type_bare_name(access->type), access->field)
	                                     : string_copy(access->name);
	descend(tree, node, name, FLAME_FIELD, place->tally);
}

struct flame_tree flame_tree_build(const struct profile *profile, uint32_t event, const struct place_filter *filter)
{
	struct flame_tree tree = {TABLE_OF(struct flame_node, key)};
	descend(&tree, NO_ROW, "all", FLAME_ROOT, &(struct tally){0});
	struct tally_range tallies = event_tallies(profile, event);
	VEC_EACH (tally, &tallies) {
		struct place place = place_of_tally(profile, tally);
		if (place_passes(profile, filter, &place))
			add_tally(&tree, profile, &place);
	}
	return tree;
}

void flame_tree_free(struct flame_tree *tree)
{
	table_free(&tree->nodes);
	interner_free(&tree->names);
}
