#include "fdo/code_layout.h"

/* A fall-through earns this many times what the shortest jump does. */
enum { FALL_THROUGH_FACTOR = 10 };
/* In blocks. They bound the work of one join, so that the whole takes linear time. */
enum { CHAIN_LIMIT = 1024, SPLIT_CHAIN_LIMIT = 256 };
/* Smaller gains are rounding errors. */
#define LEAST_GAIN 1e-6

/* A join cuts the host chain into a head and a tail, which may be empty, and arranges them with the guest chain. */
enum piece { HEAD, TAIL, GUEST, PIECE_COUNT };
static const enum piece arrangements[][PIECE_COUNT] = {
	{HEAD, GUEST, TAIL}, {TAIL, HEAD, GUEST}, {GUEST, TAIL, HEAD}, {TAIL, GUEST, HEAD}};

struct join {
	double gain;
	uint32_t host, guest;
	uint32_t cut; /* The number of blocks in the head. */
	uint32_t arrangement;
	uint32_t planned_at; /* It is stale if either chain has changed since. */
};

struct placement {
	uint32_t chain, position;
	uint64_t offset;
};

struct chain_edges {
	index_vec inner, outer;
	double inner_score;
	uint32_t changed_at;
};

struct crossing {
	uint32_t neighbour, edge;
};

/* The edges between two chains. */
struct crossings {
	const struct crossing *items;
	size_t count;
};

struct solver {
	const struct layout_graph *graph;
	const struct ext_tsp_options *options;
	bool has_entry;
	struct node_run *chains;
	struct chain_edges *edges; /* For each chain. */
	struct placement *places;  /* For each node. */
	VEC(struct join) heap;
	uint32_t joins_made;
};

static double edge_score(const struct layout_graph *graph, const struct ext_tsp_options *options,
                         const struct layout_edge *edge, uint64_t from, uint64_t to)
{
	/* A call is taken to be in the middle of its block. */
	uint64_t size = graph->nodes.items[edge->from].size, source = from + (edge->is_call ? size / 2 : size);
	if (source == to && !edge->is_call)
		return (double)edge->weight * FALL_THROUGH_FACTOR;
	uint64_t distance = to > source ? to - source : source - to;
	uint64_t reach = to > source ? options->forward_distance : options->backward_distance;
	return distance < reach ? (double)edge->weight * (1 - (double)distance / (double)reach) : 0;
}

double ext_tsp_score(const struct layout_graph *graph, const struct ext_tsp_options *options, const index_vec *order)
{
	AUTO_FREE uint64_t *addresses = memory_zeroed(graph->nodes.count, sizeof(*addresses));
	uint64_t address = 0;
	VEC_EACH (node, order) {
		addresses[*node] = address;
		address += graph->nodes.items[*node].size;
	}
	double score = 0;
	VEC_EACH (edge, &graph->edges)
		score += edge_score(graph, options, edge, addresses[edge->from], addresses[edge->to]);
	return score;
}

static bool is_better(const struct join *a, const struct join *b)
{
	if (a->gain != b->gain)
		return a->gain > b->gain;
	return a->host != b->host ? a->host < b->host : a->guest < b->guest;
}

static void heap_push(struct solver *solver, struct join join)
{
	VEC_PUSH(&solver->heap, join);
	struct join *heap = solver->heap.items;
	size_t at = solver->heap.count - 1;
	for (; at && is_better(&join, &heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = join;
}

static struct join heap_pop(struct solver *solver)
{
	struct join *heap = solver->heap.items, best = heap[0], last = heap[--solver->heap.count];
	size_t at = 0;
	for (size_t child = 1; child < solver->heap.count; at = child, child = 2 * at + 1) {
		if (child + 1 < solver->heap.count && is_better(&heap[child + 1], &heap[child]))
			child++;
		if (!is_better(&heap[child], &last))
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
	return best;
}

struct node_span {
	const uint32_t *items;
	size_t count;
};

static struct node_span piece_nodes(const struct solver *solver, const struct join *join, enum piece piece)
{
	const index_vec *nodes = &solver->chains[piece == GUEST ? join->guest : join->host].nodes;
	size_t first = piece == TAIL ? join->cut : 0, end = piece == HEAD ? join->cut : nodes->count;
	return (struct node_span){nodes->items + first, end - first};
}

/* What to add to the offsets of each piece's blocks. False where the entry would not come first. */
static bool arrange(const struct solver *solver, const struct join *join, uint64_t shifts[PIECE_COUNT])
{
	uint64_t address = 0;
	for (size_t i = 0; i < PIECE_COUNT; i++) {
		enum piece piece = arrangements[join->arrangement][i];
		struct node_span nodes = piece_nodes(solver, join, piece);
		if (!nodes.count)
			continue;
		uint32_t first = nodes.items[0], last = nodes.items[nodes.count - 1];
		if (solver->has_entry && first == 0 && i > 0)
			return false;
		shifts[piece] = address - solver->places[first].offset;
		address = shifts[piece] + solver->places[last].offset + solver->graph->nodes.items[last].size;
	}
	return true;
}

static uint64_t address_after(const struct solver *solver, const struct join *join, const uint64_t *shifts,
                              uint32_t node)
{
	const struct placement *place = &solver->places[node];
	return place->offset + shifts[place->chain == join->guest ? GUEST : place->position < join->cut ? HEAD : TAIL];
}

static double score_after(const struct solver *solver, const struct join *join, const uint64_t *shifts, uint32_t index)
{
	const struct layout_edge *edge = &solver->graph->edges.items[index];
	return edge_score(solver->graph, solver->options, edge, address_after(solver, join, shifts, edge->from),
	                  address_after(solver, join, shifts, edge->to));
}

static void consider(const struct solver *solver, struct join join, struct crossings crossings, struct join *best)
{
	uint64_t shifts[PIECE_COUNT] = {0};
	if (!arrange(solver, &join, shifts))
		return;
	VEC_EACH (crossing, &crossings)
		join.gain += score_after(solver, &join, shifts, crossing->edge);
	if (join.cut < solver->chains[join.host].nodes.count) {
		join.gain -= solver->edges[join.host].inner_score;
		VEC_EACH (edge, &solver->edges[join.host].inner)
			join.gain += score_after(solver, &join, shifts, *edge);
	}
	if (join.gain > best->gain)
		*best = join;
}

/* Marks the cuts of the host that would let a jump fall into the guest's first block, or out of its last. */
static void mark_useful_cuts(const struct solver *solver, uint32_t guest, struct crossings crossings, bool *useful)
{
	const index_vec *nodes = &solver->chains[guest].nodes;
	VEC_EACH (crossing, &crossings) {
		const struct layout_edge *edge = &solver->graph->edges.items[crossing->edge];
		if (edge->is_call)
			continue;
		if (edge->to == nodes->items[0])
			useful[solver->places[edge->from].position + 1] = true;
		if (edge->from == *VEC_LAST(nodes))
			useful[solver->places[edge->to].position] = true;
	}
}

static void consider_host(const struct solver *solver, uint32_t host, uint32_t guest, struct crossings crossings,
                          struct join *best)
{
	uint32_t length = (uint32_t)solver->chains[host].nodes.count;
	struct join join = {.host = host, .guest = guest, .cut = length, .planned_at = solver->joins_made};
	consider(solver, join, crossings, best);
	if (!solver->options->splits_chains || length > SPLIT_CHAIN_LIMIT)
		return;
	bool useful[SPLIT_CHAIN_LIMIT + 1] = {0};
	mark_useful_cuts(solver, guest, crossings, useful);
	for (join.cut = 1; join.cut < length; join.cut++)
		if (useful[join.cut] || length <= solver->options->split_anywhere_limit)
			for (join.arrangement = 0; join.arrangement < COUNT_OF(arrangements); join.arrangement++)
				consider(solver, join, crossings, best);
}

static int by_neighbour(const void *left, const void *right)
{
	const struct crossing *a = left, *b = right;
	return a->neighbour != b->neighbour ? COMPARE(a->neighbour, b->neighbour) : COMPARE(a->edge, b->edge);
}

/* Queues the best join of `chain` with each neighbour from `first_neighbour` on. */
static void plan_joins(struct solver *solver, uint32_t chain, uint32_t first_neighbour)
{
	AUTO_VEC VEC(struct crossing) all = {0};
	size_t room = CHAIN_LIMIT - solver->chains[chain].nodes.count;
	VEC_EACH (index, &solver->edges[chain].outer) {
		const struct layout_edge *edge = &solver->graph->edges.items[*index];
		uint32_t from = solver->places[edge->from].chain;
		uint32_t neighbour = from == chain ? solver->places[edge->to].chain : from;
		if (neighbour >= first_neighbour && solver->chains[neighbour].nodes.count <= room)
			VEC_PUSH(&all, (struct crossing){neighbour, *index});
	}
	VEC_SORT(&all, by_neighbour);
	for (size_t first = 0, end = 0; first < all.count; first = end) {
		uint32_t neighbour = all.items[first].neighbour;
		while (end < all.count && all.items[end].neighbour == neighbour)
			end++;
		struct crossings crossings = {all.items + first, end - first};
		struct join best = {.gain = LEAST_GAIN};
		consider_host(solver, chain, neighbour, crossings, &best);
		consider_host(solver, neighbour, chain, crossings, &best);
		if (best.gain > LEAST_GAIN)
			heap_push(solver, best);
	}
}

static void join_nodes(struct solver *solver, const struct join *join)
{
	struct node_run *host = &solver->chains[join->host], *guest = &solver->chains[join->guest];
	struct node_run joined = {.weight = host->weight + guest->weight};
	for (size_t i = 0; i < PIECE_COUNT; i++) {
		struct node_span nodes = piece_nodes(solver, join, arrangements[join->arrangement][i]);
		VEC_EACH (node, &nodes) {
			solver->places[*node] = (struct placement){join->host, joined.nodes.count, joined.size};
			VEC_PUSH(&joined.nodes, *node);
			joined.size += solver->graph->nodes.items[*node].size;
		}
	}
	VEC_FREE(&host->nodes);
	VEC_FREE(&guest->nodes);
	*host = joined;
}

static bool is_inner(const struct solver *solver, uint32_t index)
{
	const struct layout_edge *edge = &solver->graph->edges.items[index];
	return solver->places[edge->from].chain == solver->places[edge->to].chain;
}

static void join_edges(struct solver *solver, const struct join *join)
{
	struct chain_edges *host = &solver->edges[join->host], *guest = &solver->edges[join->guest];
	size_t kept = 0;
	VEC_EACH (edge, &host->outer)
		if (!is_inner(solver, *edge))
			host->outer.items[kept++] = *edge;
	host->outer.count = kept;
	VEC_EACH (edge, &guest->outer)
		VEC_PUSH(is_inner(solver, *edge) ? &host->inner : &host->outer, *edge);
	VEC_EACH (edge, &guest->inner)
		VEC_PUSH(&host->inner, *edge);
	VEC_FREE(&guest->inner);
	VEC_FREE(&guest->outer);
	host->inner_score += guest->inner_score + join->gain;
	host->changed_at = guest->changed_at = ++solver->joins_made;
}

struct layout_order ext_tsp_order(const struct layout_graph *graph, const struct ext_tsp_options *options,
                                  bool has_entry)
{
	uint32_t count = (uint32_t)graph->nodes.count;
	AUTO_FREE struct chain_edges *edges = memory_zeroed(count, sizeof(*edges));
	AUTO_FREE struct placement *places = memory_zeroed(count, sizeof(*places));
	struct solver solver = {graph, options, has_entry, node_runs_new(graph), edges, places};
	for (uint32_t i = 0; i < graph->edges.count; i++) {
		const struct layout_edge *edge = &graph->edges.items[i];
		if (edge->from != edge->to) {
			VEC_PUSH(&edges[edge->from].outer, i);
			VEC_PUSH(&edges[edge->to].outer, i);
		}
	}
	for (uint32_t i = 0; i < count; i++)
		places[i].chain = i;
	for (uint32_t i = 0; i < count; i++)
		plan_joins(&solver, i, i + 1);
	while (solver.heap.count) {
		struct join join = heap_pop(&solver);
		if (edges[join.host].changed_at > join.planned_at || edges[join.guest].changed_at > join.planned_at)
			continue;
		join_nodes(&solver, &join);
		join_edges(&solver, &join);
		plan_joins(&solver, join.host, 0);
	}
	VEC_FREE(&solver.heap);
	for (uint32_t i = 0; i < count; i++) {
		VEC_FREE(&edges[i].inner);
		VEC_FREE(&edges[i].outer);
	}
	return node_runs_finish(solver.chains, count, has_entry);
}
