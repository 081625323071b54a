#include "query/call_tree.h"

enum { NO_NODE = UINT32_MAX };

/* The paths that go on from a node to one frame. */
struct branch_paths {
	uint32_t node;
	uint32_t path_count;
	struct sample_counts total;
	const char *name;
	struct call_path *next; /* Where its next path is put; NULL if it is too small to show. */
};

typedef VEC(struct branch_paths) branch_list;

struct sorted_path {
	struct call_path path;
	uint32_t branch;
};

/* A node whose frames and children are yet to be found. */
struct pending_node {
	struct call_node *node;
	call_paths paths;
};

struct builder {
	struct call_forest *forest;
	const struct call_tree_options *options;
	uint32_t *branch_of_node; /* Counted from 1; zero between uses. */
	struct arena arena;
	branch_list branches;
	VEC(struct sorted_path) scratch;
	VEC(struct pending_node) pending;
};

static struct node_run chain_nodes(const struct builder *builder, uint32_t chain, uint32_t start)
{
	struct node_run whole = builder->forest->callers.chains.items[chain].nodes;
	return (struct node_run){whole.items + start, whole.count - start};
}

/* The start that all the paths have in common; they agree in the first frame. */
static struct node_run common_start(const struct builder *builder, const call_paths *paths)
{
	struct node_run common = chain_nodes(builder, paths->items->first_chain, paths->items->start);
	for (const struct call_path *path = paths->items; path < paths->items + paths->count && common.count > 1;
	     path++) {
		common.count = node_runs_agree_for(common, chain_nodes(builder, path->first_chain, path->start));
		if (path->end_chain - path->first_chain > 1)
			common.count =
				node_runs_agree_for(common, chain_nodes(builder, path->end_chain - 1, path->start));
	}
	return common;
}

static uint32_t node_at(const struct builder *builder, uint32_t chain, uint32_t position)
{
	struct node_run nodes = chain_nodes(builder, chain, position);
	return nodes.count ? nodes.items[0] : NO_NODE;
}

/* `path` may disagree at its start. Returns the end of the chains that have `node` there, as the first does. */
static uint32_t end_of_agreement(const struct builder *builder, struct call_path path, uint32_t node)
{
	uint32_t low = path.first_chain + 1, high = path.end_chain;
	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		if (node_at(builder, middle, path.start) == node)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void add_to_branch(struct builder *builder, struct call_path path, uint32_t node)
{
	const struct stacks *stacks = &builder->forest->histogram->slice->selected->stacks;
	uint32_t *number = &builder->branch_of_node[node];
	if (!*number) {
		const char *name = stacks->functions.items[stacks->frames.items[node].function].name;
		VEC_PUSH(&builder->branches, (struct branch_paths){node, .name = name});
		*number = (uint32_t)builder->branches.count;
	}
	builder->branches.items[*number - 1].path_count++;
	counts_add(&builder->branches.items[*number - 1].total, call_path_counts(&builder->forest->callers, path));
	VEC_PUSH(&builder->scratch, (struct sorted_path){path, *number - 1});
}

/* Leaves the paths that go on in builder->scratch. */
static void find_branches(struct builder *builder, const struct pending_node *pending)
{
	builder->branches.count = builder->scratch.count = 0;
	VEC_EACH (path, &pending->paths) {
		struct call_path rest = *path;
		rest.start += (uint32_t)pending->node->frames.count;
		while (rest.first_chain < rest.end_chain) {
			uint32_t node = node_at(builder, rest.first_chain, rest.start);
			struct call_path part = {rest.first_chain, end_of_agreement(builder, rest, node), rest.start};
			if (node == NO_NODE)
				counts_add(&pending->node->ending, call_path_counts(&builder->forest->callers, part));
			else
				add_to_branch(builder, part, node);
			rest.first_chain = part.end_chain;
		}
	}
	VEC_EACH (branch, &builder->branches)
		builder->branch_of_node[branch->node] = 0;
}

static int compare_branches(const void *left, const void *right)
{
	const struct branch_paths *a = *(const struct branch_paths *const *)left;
	const struct branch_paths *b = *(const struct branch_paths *const *)right;
	int order = counts_compare_falling(a->total, b->total);
	order = order ? order : strcmp(a->name, b->name);
	return order ? order : COMPARE(a->node, b->node);
}

static bool is_shown(const struct builder *builder, struct sample_counts branch, struct sample_counts siblings)
{
	const struct call_tree_options *options = builder->options;
	return counts_percent(branch, options->is_relative ? siblings : builder->forest->histogram->total) >=
	       options->threshold;
}

/* Gives each branch that is shown a node, and room for its paths. */
static void add_children(struct builder *builder, struct call_node *node)
{
	AUTO_VEC VEC(struct branch_paths *) shown = {0};
	VEC_EACH (branch, &builder->branches)
		if (is_shown(builder, branch->total, counts_without(node->total, node->ending)))
			VEC_PUSH(&shown, branch);
	VEC_SORT(&shown, compare_branches);
	node->children.items = ARENA_NEW(&builder->arena, struct call_node, shown.count);
	VEC_EACH (branch, &shown) {
		struct pending_node child = {&node->children.items[node->children.count++]};
		*child.node = (struct call_node){node, .total = (*branch)->total};
		(*branch)->next = VEC_RESERVE(&child.paths, (*branch)->path_count);
		child.paths.count = (*branch)->path_count;
		VEC_PUSH(&builder->pending, child);
	}
}

static void split(struct builder *builder, const struct pending_node *pending)
{
	find_branches(builder, pending);
	add_children(builder, pending->node);
	VEC_EACH (sorted, &builder->scratch) {
		struct branch_paths *branch = &builder->branches.items[sorted->branch];
		if (branch->next)
			*branch->next++ = sorted->path;
	}
}

static void build_tree(void *builders, size_t row, unsigned worker)
{
	/* On this thread's stack, so that workers share no cache line. */
	struct builder *kept = &((struct builder *)builders)[worker], builder = *kept;
	call_paths *paths = &builder.forest->callers.of_row.items[row];
	struct call_node *root = &builder.forest->roots[row];
	struct sample_counts total = {0};
	VEC_EACH (path, paths)
		counts_add(&total, call_path_counts(&builder.forest->callers, *path));
	root->total = total;
	if (paths->count && is_shown(&builder, total, total))
		split(&builder, &(struct pending_node){root, *paths});
	VEC_FREE(paths);
	while (builder.pending.count) {
		struct pending_node pending = builder.pending.items[--builder.pending.count];
		pending.node->frames = common_start(&builder, &pending.paths);
		split(&builder, &pending);
		VEC_FREE(&pending.paths);
	}
	*kept = builder;
}

struct call_forest call_forest_build(struct histogram *histogram, const struct call_tree_options *options,
                                     const struct workers *workers)
{
	struct call_forest forest = {histogram};
	callers_find(histogram, options->callers, &forest.callers);
	forest.roots = memory_zeroed(histogram->rows.count, sizeof(*forest.roots));
	AUTO_VEC VEC(struct builder) builders = {0};
	while (builders.count < workers->count)
		VEC_PUSH(&builders, (struct builder){&forest, options,
		                                     memory_zeroed(histogram->slice->selected->stacks.frames.count,
		                                                   sizeof(uint32_t))});
	workers_run(workers, "Building call trees", histogram->rows.count, build_tree, builders.items);
	VEC_EACH (builder, &builders) {
		VEC_PUSH(&forest.arenas, builder->arena);
		free(builder->branch_of_node);
		VEC_FREE(&builder->branches);
		VEC_FREE(&builder->scratch);
		VEC_FREE(&builder->pending);
	}
	return forest;
}

void call_forest_free(struct call_forest *forest)
{
	callers_free(&forest->callers);
	free(forest->roots);
	VEC_EACH (arena, &forest->arenas)
		arena_free(arena);
	VEC_FREE(&forest->arenas);
}
