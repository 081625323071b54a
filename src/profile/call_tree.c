#include "profile/call_tree.h"

#include "base/hash.h"

struct line_entry {
	struct {
		uint64_t file;
		uint32_t function, line;
	} key;
};

/* The paths that go on from a node to one frame. */
struct branch_paths {
	uint32_t key;
	uint32_t path_count;
	struct sample_counts total;
	const struct stack_frame *frame;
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
	struct arena *arena;
	ptrdiff_t direction;
	branch_list branches;
	call_paths scratch;
	VEC(struct pending_node) pending;
};

static uint32_t line_key(struct table *lines, const struct stack_frame *frame)
{
	struct line_entry entry = {{frame->line.file ? hash_string(frame->line.file) : frame->address.value,
	                            frame->function, frame->line.line}};
	return (uint32_t)table_index(lines, table_add(lines, &entry.key, NULL));
}

struct call_forest call_forest_new(const struct histogram *histogram, struct call_tree_options options)
{
	const struct stacks *stacks = &histogram->profile->stacks;
	struct call_forest forest = {histogram, options, memory_zeroed(stacks->frames.count, sizeof(uint32_t)),
	                             memory_zeroed(stacks->frames.count, sizeof(uint32_t))};
	AUTO_TABLE struct table lines = TABLE_OF(struct line_entry, key);
	for (uint32_t i = 0; i < stacks->frames.count; i++) {
		const struct stack_frame *frame = &stacks->frames.items[i];
		forest.key_of_frame[i] = options.key == CALL_KEY_FUNCTION  ? frame->function
		                         : options.key == CALL_KEY_ADDRESS ? i
		                                                           : line_key(&lines, frame);
	}
	return forest;
}

void call_forest_free(struct call_forest *forest)
{
	free(forest->key_of_frame);
	free(forest->branch_of_key);
}

static uint32_t key_at(const struct builder *builder, const struct call_path *path, uint32_t index)
{
	return builder->forest->key_of_frame[path->frame[builder->direction * index]];
}

static struct sample_counts path_counts(const struct builder *builder, const struct call_path *path)
{
	return builder->forest->histogram->tallies.items[path->tally].counts;
}

/* How many frames all the paths have in common; they agree in the first. */
static uint32_t common_length(const struct builder *builder, const struct call_path *paths, size_t count)
{
	uint32_t common = paths[0].length;
	for (size_t i = 1; i < count && common > 1; i++) {
		uint32_t limit = paths[i].length < common ? paths[i].length : common;
		for (common = 1;
		     common < limit && key_at(builder, &paths[i], common) == key_at(builder, paths, common);)
			common++;
	}
	return common;
}

/* Leaves each key's branch, counted from 1, in forest->branch_of_key. */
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
		struct call_path rest = {path->frame + builder->direction * shared, path->length - shared, path->tally};
		uint32_t key = key_at(builder, &rest, 0), *number = &builder->forest->branch_of_key[key];
		if (!*number) {
			const struct stack_frame *frame = &stacks->frames.items[*rest.frame];
			VEC_PUSH(&builder->branches,
			         (struct branch_paths){key, .frame = frame,
			                               .name = stacks->functions.items[frame->function].name});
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
	return order ? order : COMPARE(a->key, b->key);
}

/* Gives each branch that is shown a node, and a part of the parent's array of paths. */
static void add_children(struct builder *builder, struct pending_node pending)
{
	const struct call_forest *forest = builder->forest;
	struct call_node *node = pending.node;
	struct sample_counts whole =
		forest->options.is_relative ? counts_without(node->total, node->ending) : forest->histogram->total;
	AUTO_VEC VEC(struct branch_paths *) shown = {0};
	VEC_EACH (branch, &builder->branches)
		if (counts_percent(branch->total, whole) >= forest->options.threshold)
			VEC_PUSH(&shown, branch);
	VEC_SORT(&shown, compare_branches);
	node->children.items = ARENA_NEW(builder->arena, struct call_node, shown.count);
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
	uint32_t *branch_of_key = builder->forest->branch_of_key;
	find_branches(builder, pending);
	add_children(builder, pending);
	VEC_EACH (path, &builder->scratch) {
		struct branch_paths *branch = &builder->branches.items[branch_of_key[key_at(builder, path, 0)] - 1];
		if (branch->next)
			*branch->next++ = *path;
	}
	VEC_EACH (branch, &builder->branches)
		branch_of_key[branch->key] = 0;
}

const struct call_node *call_tree_build(struct call_forest *forest, call_paths *paths, struct arena *arena)
{
	struct builder builder = {forest, arena, forest->options.caller_first ? -1 : 1};
	struct call_node *root = ARENA_NEW(arena, struct call_node, 1);
	VEC_EACH (path, paths)
		counts_add(&root->total, path_counts(&builder, path));
	if (paths->count)
		split(&builder, (struct pending_node){root, paths->items, paths->count});
	while (builder.pending.count) {
		struct pending_node pending = builder.pending.items[--builder.pending.count];
		pending.node->path = pending.paths[0];
		pending.node->path.length = common_length(&builder, pending.paths, pending.count);
		split(&builder, pending);
	}
	VEC_FREE(&builder.branches);
	VEC_FREE(&builder.scratch);
	VEC_FREE(&builder.pending);
	VEC_FREE(paths);
	return root;
}
