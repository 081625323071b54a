#include "query/flame_tree.h"

#include "query/chains.h"

/* Adds the chain to the child of `parent` with this name, and returns that child. */
static uint32_t descend(struct flame_tree *tree, uint32_t parent, const char *name, enum flame_kind kind,
                        const struct found_chain *chain)
{
	struct flame_key key = {parent, intern_bytes(&tree->names, name, strlen(name)), kind};
	struct flame_node *node = table_add(&tree->nodes, &key, NULL);
	counts_add(&node->counts, chain->counts);
	return (uint32_t)table_index(&tree->nodes, node);
}

static uint32_t descend_code(struct flame_tree *tree, uint32_t node, const struct selected *selected,
                             const struct found_chain *chain)
{
	if (!chain->nodes.count) {
		struct place place = place_of_tally(selected, chain->first_tally);
		node = descend(tree, node, place_binary_name(&place), FLAME_ROOT, chain);
		return descend(tree, node, place_function_name(&place) ?: "[unknown]",
		               place.location->is_kernel ? FLAME_KERNEL : FLAME_FUNCTION, chain);
	}
	VEC_EACH (index, &chain->nodes) {
		const struct stack_function *function = &selected->stacks.functions.items[*index];
		enum flame_kind kind = function->is_kernel ? FLAME_KERNEL : FLAME_FUNCTION;
		node = descend(tree, node, function->name, function->is_inlined ? FLAME_INLINED : kind, chain);
	}
	return node;
}

static uint32_t add_chain(struct flame_tree *tree, const struct selected *selected, const struct found_chain *chain)
{
	const struct profile *profile = selected->profile;
	uint32_t node = descend_code(tree, descend(tree, NO_ROW, "all", FLAME_ROOT, chain), selected, chain);
	const struct attribution *access =
		profile_answer(profile, profile->sites.items[chain->first_tally->site].folded);
	if (!attribution_is_typed(access))
		return node;
	AUTO_FREE char *name = access->field ? string_format("%s.%s", type_bare_name(access->type), access->field)
	                                     : string_copy(access->name);
	return descend(tree, node, name, FLAME_FIELD, chain);
}

struct flame_tree flame_tree_build(const struct slice *slice)
{
	struct flame_tree tree = {TABLE_OF(struct flame_node, key)};
	descend(&tree, NO_ROW, "all", FLAME_ROOT, &(struct found_chain){0});
	AUTO_CHAINS struct chain_set chains = {&slice->selected->stacks, .caller_first = true,
	                                       .key_size = sizeof(slice->tallies.items->site)};
	VEC_EACH (tally, &slice->tallies)
		VEC_PUSH(&tree.node_of_tally, chains_add(&chains, tally, &tally->site));
	AUTO_VEC VEC(uint32_t) node_of_chain = {0};
	VEC_EACH (chain, &chains.found)
		VEC_PUSH(&node_of_chain, add_chain(&tree, slice->selected, chain));
	VEC_EACH (id, &tree.node_of_tally)
		*id = node_of_chain.items[*id];
	return tree;
}

void flame_tree_free(struct flame_tree *tree)
{
	table_free(&tree->nodes);
	interner_free(&tree->names);
	VEC_FREE(&tree->node_of_tally);
}
