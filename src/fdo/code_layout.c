#include "fdo/code_layout.h"

struct node_run *node_runs_new(const struct layout_graph *graph)
{
	struct node_run *runs = memory_zeroed(graph->nodes.count, sizeof(*runs));
	for (uint32_t i = 0; i < graph->nodes.count; i++) {
		runs[i] = (struct node_run){.size = graph->nodes.items[i].size, .weight = graph->nodes.items[i].weight};
		VEC_PUSH(&runs[i].nodes, i);
	}
	return runs;
}

static int by_falling_density(const void *left, const void *right)
{
	const struct node_run *a = left, *b = right;
	int order = COMPARE(weight_per_byte(b->weight, b->size), weight_per_byte(a->weight, a->size));
	return order ? order : COMPARE(a->nodes.items[0], b->nodes.items[0]);
}

static void append_run(struct layout_order *order, struct node_run *run)
{
	VEC_EACH (node, &run->nodes)
		VEC_PUSH(&order->nodes, *node);
	VEC_PUSH(&order->run_ends, (uint32_t)order->nodes.count);
	VEC_FREE(&run->nodes);
}

struct layout_order node_runs_finish(struct node_run *runs, size_t count, bool has_entry)
{
	struct layout_order order = {0};
	size_t kept = 0;
	for (size_t i = 0; i < count; i++) {
		if (!runs[i].nodes.count)
			continue;
		if (has_entry && runs[i].nodes.items[0] == 0)
			append_run(&order, &runs[i]);
		else
			runs[kept++] = runs[i];
	}
	qsort(runs, kept, sizeof(*runs), by_falling_density);
	for (size_t i = 0; i < kept; i++)
		append_run(&order, &runs[i]);
	free(runs);
	return order;
}
