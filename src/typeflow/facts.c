/* Facts about nodes, and how far each can be trusted at a given instruction. */
#include "typeflow/function.h"

#include "typeflow/stride.h"

#include <sys/param.h>

/* These bound the work for each access: an interpreter's state is bound to thousands of inlined parameters. */
enum { FACTS_PER_NODE = 48, BINDINGS_PER_FACT = 12 };

bool insn_dominates(const struct cfg *cfg, uint32_t insn, uint32_t other)
{
	uint32_t block = cfg->block_of_insn.items[insn], other_block = cfg->block_of_insn.items[other];
	return block == other_block ? insn <= other : cfg_dominates(cfg, block, other_block);
}

static bool add_frame_object(struct solution *solution, struct value address, const struct view *view, uint32_t first,
                             uint32_t last)
{
	if (!view->type || !view->type->size || view->stride)
		return false;
	struct frame_key key = {.offset = wrapping_subtract(address.offset, view->offset),
	                        .size = view->type->size,
	                        .type = view->type,
	                        .name = view->evidence == EVIDENCE_VARIABLE ? view->name : NULL,
	                        .node = address.node,
	                        .evidence = FRAME_POINTED_TO};
	bool added = frame_add(&solution->frame, &key, view->location, first, last);
	if (added)
		solution_touch(solution, address.node);
	return added;
}

/* Pointers to one type, a whole number of objects apart, show that there is an array. */
static void note_neighbour(struct view *known, struct view *added)
{
	if (type_same(known->type, added->type) && (known->offset == 0) != (added->offset == 0) && !known->is_object &&
	    known->type && known->type->size &&
	    offset_modulo(wrapping_subtract(known->offset, added->offset), known->type->size) == 0)
		known->in_array = added->in_array = true;
}

static struct fact *find_or_add(struct solution *solution, uint32_t node, struct view *view, bool *added)
{
	unsigned count = 0;
	for (uint32_t i = solution->first_facts[node]; i; i = solution->facts.items[i - 1].next, count++) {
		struct fact *fact = &solution->facts.items[i - 1];
		if (view_same_place(&fact->view, view) && fact->view.trust <= view->trust)
			return fact;
		note_neighbour(&fact->view, view);
	}
	if (count >= FACTS_PER_NODE)
		return NULL;
	*added = true;
	VEC_PUSH(&solution->facts,
	         (struct fact){.view = *view, .first_binding = NO_INDEX, .next = solution->first_facts[node]});
	solution->first_facts[node] = (uint32_t)solution->facts.count;
	return VEC_LAST(&solution->facts);
}

bool fact_add(struct solution *solution, struct value value, struct view view, uint32_t first, uint32_t last)
{
	const struct value_graph *graph = solution->graph;
	if (node_is_frame(graph, value.node))
		return add_frame_object(solution, value, &view, first, last);
	if (value.node < FIXED_NODE_COUNT || value.node >= solution->node_count)
		return false;
	view.offset = wrapping_subtract(view.offset, value.offset);
	view.source = view.base = value.node;
	view.insn = first;
	bool added = false;
	struct fact *fact = find_or_add(solution, value.node, &view, &added);
	if (!fact || fact->holds_everywhere)
		return added;
	/* What is true of a value before any branch follows it is true wherever it is used. */
	fact->holds_everywhere = graph->cfg->block_of_insn.items[first] == node_at(graph, value.node)->block;
	const struct binding *latest =
		fact->first_binding == NO_INDEX ? NULL : &solution->bindings.items[fact->first_binding];
	if (latest && (latest->first == first || (!fact->holds_everywhere && fact->binding_count >= BINDINGS_PER_FACT &&
	                                          insn_dominates(graph->cfg, latest->first, first))))
		return added;
	solution_touch(solution, value.node);
	if (fact->holds_everywhere)
		fact->first_binding = NO_INDEX;
	fact->binding_count++;
	VEC_PUSH(&solution->bindings, (struct binding){first, last, fact->first_binding});
	fact->first_binding = (uint32_t)solution->bindings.count - 1;
	return added;
}

static enum trust trust_at(const struct solution *solution, const struct fact *fact, uint32_t insn)
{
	const struct cfg *cfg = solution->graph->cfg;
	enum trust trust = fact->holds_everywhere ? TRUST_SURE : TRUST_ELSEWHERE;
	for (uint32_t i = fact->first_binding; i != NO_INDEX; i = solution->bindings.items[i].next) {
		const struct binding *binding = &solution->bindings.items[i];
		if (binding->first <= insn && insn <= binding->last)
			return TRUST_LIVE;
		if (trust == TRUST_SURE)
			continue;
		if (insn_dominates(cfg, binding->first, insn) || insn_dominates(cfg, binding->last, insn))
			trust = TRUST_SURE;
		else if (insn_dominates(cfg, insn, binding->first))
			trust = TRUST_LIKELY;
	}
	return trust;
}

void facts_gather(const struct solution *solution, uint32_t node, uint32_t insn, struct views *views)
{
	for (uint32_t i = solution->first_facts[node]; i; i = solution->facts.items[i - 1].next) {
		const struct fact *fact = &solution->facts.items[i - 1];
		if (fact->is_implied)
			continue;
		struct view view = fact->view;
		enum trust here = trust_at(solution, fact, insn);
		view.trust = MAX(view.trust, here);
		views_add(views, &view);
	}
}

static bool is_implied_by(const struct view *view, const struct view *whole)
{
	if (!view_is_record(whole) || whole->stride || type_same(view->type, whole->type))
		return false;
	bool is_inside = !view_is_informative(view) || view_contains(whole, view);
	return is_inside && (view->type->kind != TYPE_INTEGER || view->type->size > 1 || view->offset != whole->offset);
}

void facts_drop_implied(struct solution *solution)
{
	VEC_EACH (id, &solution->graph->order) {
		for (uint32_t i = solution->first_facts[*id]; i; i = solution->facts.items[i - 1].next) {
			const struct fact *whole = &solution->facts.items[i - 1];
			if (!whole->holds_everywhere || whole->is_implied || whole->view.trust > TRUST_SURE)
				continue;
			for (uint32_t j = solution->first_facts[*id]; j; j = solution->facts.items[j - 1].next) {
				struct fact *part = &solution->facts.items[j - 1];
				part->is_implied |= is_implied_by(&part->view, &whole->view);
			}
		}
	}
}
