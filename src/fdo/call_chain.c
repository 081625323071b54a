#include "fdo/code_layout.h"

/* Past a huge page, nearness gains nothing more. The limit on members keeps the time linear. */
enum { CLUSTER_SIZE_LIMIT = 2 << 20, CLUSTER_MEMBER_LIMIT = 4096 };
/* A caller's cluster takes no callee that would thin it out by more than this factor. */
enum { DILUTION_LIMIT = 8 };

struct callee {
	uint32_t node, heaviest_caller;
	uint64_t calls, heaviest_calls;
};

static int by_endpoints(const void *left, const void *right)
{
	const struct layout_edge *a = left, *b = right;
	return a->to != b->to ? COMPARE(a->to, b->to) : COMPARE(a->from, b->from);
}

static int by_falling_calls(const void *left, const void *right)
{
	const struct callee *a = left, *b = right;
	return a->calls != b->calls ? COMPARE(b->calls, a->calls) : COMPARE(a->node, b->node);
}

/* One for each node, the most called first. */
static struct callee *rank_callees(const struct layout_graph *graph)
{
	AUTO_VEC VEC(struct layout_edge) edges = {0};
	VEC_EACH (edge, &graph->edges)
		if (edge->from != edge->to)
			VEC_PUSH(&edges, *edge);
	VEC_SORT(&edges, by_endpoints);
	struct callee *callees = memory_zeroed(graph->nodes.count, sizeof(*callees));
	uint64_t pair_calls = 0;
	VEC_EACH (edge, &edges) {
		struct callee *callee = &callees[edge->to];
		pair_calls = edge->weight + (edge > edges.items && by_endpoints(edge - 1, edge) == 0 ? pair_calls : 0);
		callee->node = edge->to;
		callee->calls += edge->weight;
		if (pair_calls > callee->heaviest_calls) {
			callee->heaviest_calls = pair_calls;
			callee->heaviest_caller = edge->from;
		}
	}
	qsort(callees, graph->nodes.count, sizeof(*callees), by_falling_calls);
	return callees;
}

static bool worth_joining(const struct node_run *caller, const struct node_run *callee)
{
	uint64_t size = caller->size + callee->size;
	return caller != callee && size <= CLUSTER_SIZE_LIMIT &&
	       caller->nodes.count + callee->nodes.count <= CLUSTER_MEMBER_LIMIT &&
	       DILUTION_LIMIT * weight_per_byte(caller->weight + callee->weight, size) >=
	               weight_per_byte(caller->weight, caller->size);
}

struct layout_order call_chain_order(const struct layout_graph *graph)
{
	size_t count = graph->nodes.count;
	struct node_run *clusters = node_runs_new(graph);
	AUTO_FREE struct callee *callees = rank_callees(graph);
	AUTO_FREE uint32_t *cluster_of = memory_zeroed(count, sizeof(*cluster_of));
	for (uint32_t i = 0; i < count; i++)
		cluster_of[i] = i;
	for (size_t i = 0; i < count && callees[i].calls; i++) {
		uint32_t host = cluster_of[callees[i].heaviest_caller];
		struct node_run *guest = &clusters[cluster_of[callees[i].node]];
		if (!worth_joining(&clusters[host], guest))
			continue;
		VEC_EACH (node, &guest->nodes) {
			VEC_PUSH(&clusters[host].nodes, *node);
			cluster_of[*node] = host;
		}
		clusters[host].size += guest->size;
		clusters[host].weight += guest->weight;
		VEC_FREE(&guest->nodes);
	}
	return node_runs_finish(clusters, count, false);
}
