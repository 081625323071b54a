#include "profile/call_tree.h"

/* The paths that go on from a node to one frame. */
struct branch_paths {
	uint32_t node;
	uint32_t path_count;
	struct sample_counts total;
	const char *name;
	struct call_path *next; /* Where its next path is put; NULL if it is too small to show. */
};

typedef VEC(struct branch_paths) branch_list;

/* A node whose frames and children are yet to be found. */
struct pending_node {
	struct call_node *node;
	struct call_path *paths;
	size_t count;
};

struct builder {
	struct call_forest *forest;
	const struct call_tree_options *options;
	uint32_t *branch_of_node; /* Zero between uses. */
	struct arena arena;
	branch_list branches;
	call_paths scratch;
	VEC(struct pending_node) pending;
};

static struct sample_counts path_counts(const struct builder *builder, const struct call_path *path)
{
	return builder->forest->callers.counts.items[path->chain];
}

/* How many frames all the paths have in common; they agree in the first. */
static uint32_t common_length(const struct call_path *paths, size_t count)
{
	uint32_t common = paths[0].length;
	for (size_t i = 1; i < count && common > 1; i++) {
		uint32_t limit = paths[i].length < common ? paths[i].length : common;
		for (common = 1; common < limit && paths[i].nodes[common] == paths[0].nodes[common];)
			common++;
	}
	return common;
}

/* Leaves each node's branch, counted from 1, in builder->branch_of_node. */
static void find_branches(struct builder *builder, struct pending_node pending)
{
	const struct stacks *stacks = &builder->forest->histogram->profile->stacks;
	uint32_t shared = pending.node->path.length;
	builder->branches.count = builder->scratch.count = 0;
	VEC_RESERVE(&builder->scratch, pending.count);
	for (const struct call_path *path = pending.paths; path < pending.paths + pending.count; path++) {
		if (path->length == shared) {
			counts_add(&pending.node->ending, path_counts(builder, path));
			continue;
		}
		struct call_path rest = {path->nodes + shared, path->length - shared, path->chain};
		uint32_t node = rest.nodes[0], *number = &builder->branch_of_node[node];
		if (!*number) {
			const char *name = stacks->functions.items[stacks->frames.items[node].function].name;
			VEC_PUSH(&builder->branches, (struct branch_paths){node, .name = name});
			*number = (uint32_t)builder->branches.count;
		}
		builder->branches.items[*number - 1].path_count++;
		counts_add(&builder->branches.items[*number - 1].total, path_counts(builder, path));
		builder->scratch.items[builder->scratch.count++] = rest;
	}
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

/* Gives each branch that is shown a node, and a part of the parent's array of paths. */
static void add_children(struct builder *builder, struct pending_node pending)
{
	struct call_node *node = pending.node;
	AUTO_VEC VEC(struct branch_paths *) shown = {0};
	VEC_EACH (branch, &builder->branches)
		if (is_shown(builder, branch->total, counts_without(node->total, node->ending)))
			VEC_PUSH(&shown, branch);
	VEC_SORT(&shown, compare_branches);
	node->children.items = ARENA_NEW(&builder->arena, struct call_node, shown.count);
	VEC_EACH (branch, &shown) {
		struct call_node *child = &node->children.items[node->children.count++];
		*child = (struct call_node){node, .total = (*branch)->total};
		VEC_PUSH(&builder->pending, (struct pending_node){child, pending.paths, (*branch)->path_count});
		(*branch)->next = pending.paths;
		pending.paths += (*branch)->path_count;
	}
}

static void split(struct builder *builder, struct pending_node pending)
{
	uint32_t *branch_of_node = builder->branch_of_node;
	find_branches(builder, pending);
	add_children(builder, pending);
	VEC_EACH (path, &builder->scratch) {
		struct branch_paths *branch = &builder->branches.items[branch_of_node[path->nodes[0]] - 1];
		if (branch->next)
			*branch->next++ = *path;
	}
	VEC_EACH (branch, &builder->branches)
		branch_of_node[branch->node] = 0;
}

static void build_tree(void *builders, size_t row, unsigned worker)
{
	/* On this thread's stack, so that workers share no cache line. */
	struct builder *kept = &((struct builder *)builders)[worker], builder = *kept;
	call_paths *paths = &builder.forest->callers.of_row.items[row];
	struct call_node *root = &builder.forest->roots[row];
	struct sample_counts total = {0};
	VEC_EACH (path, paths)
		counts_add(&total, path_counts(&builder, path));
	root->total = total;
	if (paths->count && is_shown(&builder, total, total))
		split(&builder, (struct pending_node){root, paths->items, paths->count});
	while (builder.pending.count) {
		struct pending_node pending = builder.pending.items[--builder.pending.count];
		pending.node->path = pending.paths[0];
		pending.node->path.length = common_length(pending.paths, pending.count);
		split(&builder, pending);
	}
	VEC_FREE(paths);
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
		VEC_PUSH(&builders,
		         (struct builder){&forest, options,
		                          memory_zeroed(histogram->profile->stacks.frames.count, sizeof(uint32_t))});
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
