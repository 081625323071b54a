/* Carries types backwards: a value that is later stored, passed, returned or merged as a typed pointer was one. */
#include "typeflow/signature.h"
#include "typeflow/summaries.h"

static bool is_pointer_like(const struct solution *solution, struct value value)
{
	const struct node *node = node_at(solution->graph, value.node);
	return node_is_frame(solution->graph, value.node) ||
	       (value.node >= FIXED_NODE_COUNT && node->width == WORD && node->kind != KIND_SHIFT);
}

static bool is_news(const struct views *known, const struct view *view)
{
	VEC_EACH (other, known) {
		if (other->trust > TRUST_LIKELY || !view_is_informative(other))
			continue;
		if (!view_is_record(view) || other->space != SPACE_TYPED || view_contains(other, view))
			return false;
		/* A pointer that surely points into one record is not turned into an unrelated one by a use. */
		bool is_inside =
			view_is_record(other) && (other->stride || (uint64_t)other->offset < other->type->size);
		if (is_inside && other->trust <= TRUST_SURE && !view_contains(view, other))
			return false;
	}
	return true;
}

/* `view` holds for `value` at `insn`, as its use there shows. */
static bool learn(struct solution *solution, struct value value, struct view view, uint32_t insn)
{
	if (!view.type || !view_is_informative(&view) || !is_pointer_like(solution, value))
		return false;
	if (!node_is_frame(solution->graph, value.node)) {
		struct views known;
		views_of(solution, value, insn, &known);
		if (!is_news(&known, &view))
			return false;
	}
	view.evidence = EVIDENCE_LATER_USE;
	view.trust = TRUST_LIKELY;
	return fact_add(solution, value, view, insn, insn);
}

static bool learn_all(struct solution *solution, struct value value, const struct views *views, uint32_t insn)
{
	bool learnt = false;
	VEC_EACH (view, views)
		learnt |= learn(solution, value, *view, insn);
	return learnt;
}

static bool learn_from_call(struct solution *solution, const struct call *call)
{
	struct signature signature;
	bool learnt = false;
	if (!signature_of_call(solution, call, &signature))
		return false;
	VEC_EACH (argument, &signature) {
		struct value value = call_argument(solution->graph->cfg->convention, call, argument->reg);
		struct views views;
		if (!is_pointer_like(solution, value))
			continue;
		argument_views(solution, argument, NODE_UNDEFINED, EVIDENCE_LATER_USE, &views);
		if (solution->depth == DEPTH_WIDE && views.count)
			summary_add_parameter(solution, call, argument->reg, value, &views);
		VEC_EACH (view, &views)
			view->name = view_is_record(view) ? NULL : argument->name;
		learnt |= learn_all(solution, value, &views, call->insn);
	}
	return learnt;
}

static bool learn_from_store(struct solution *solution, const struct meeting *store)
{
	struct views views;
	if (values_slot_place(solution->graph, store->other) != NO_INDEX)
		return false;
	struct target into =
		target_of(solution, store->other, store->insn, &(struct ir_access){.width = WORD, .writes = true});
	if (!into.view.type || into.placement.fit != FIT_EXACT || into.view.trust > TRUST_LIKELY)
		return false;
	views_of_word(solution, into.view.type, into.placement.offset, NODE_UNDEFINED, EVIDENCE_LATER_USE, &views);
	VEC_EACH (view, &views) {
		view->holder = view_is_record(&into.view) ? into.view.type : NULL;
		view->holder_offset = (uint32_t)into.placement.offset;
		view->name = into.view.is_object && !view->holder ? into.view.name : NULL;
	}
	return learn_all(solution, store->value, &views, store->insn);
}

/* Only the start of an object says anything of the other pointer: a member's address may be compared with a list's
 * head. */
static bool learn_from_comparison(struct solution *solution, struct value typed, struct value other, uint32_t insn)
{
	struct views views;
	if (other.node < FIXED_NODE_COUNT || node_is_frame(solution->graph, other.node))
		return false;
	views_of(solution, other, insn, &views);
	VEC_EACH (view, &views) {
		if (view_is_informative(view))
			return false;
	}
	views_of(solution, typed, insn, &views);
	VEC_EACH (view, &views) {
		if (view_is_record(view) && view->trust <= TRUST_SURE && view->offset == 0 &&
		    view_steps_by_objects(view))
			return learn(solution, other, *view, insn);
	}
	return false;
}

static bool learn_from_meeting(struct solution *solution, const struct meeting *meeting)
{
	if (!is_pointer_like(solution, meeting->value))
		return false;
	if (meeting->kind == MEETING_STORE)
		return learn_from_store(solution, meeting);
	if (meeting->kind == MEETING_COMPARE)
		return learn_from_comparison(solution, meeting->value, meeting->other, meeting->insn) ||
		       learn_from_comparison(solution, meeting->other, meeting->value, meeting->insn);
	const struct prototype *prototype = solution->function->prototype;
	const struct type *result = prototype ? type_resolve(prototype->return_type) : NULL;
	if (!result || result->kind != TYPE_POINTER ||
	    (solution->graph->cfg->convention->has_clones && strchr(solution->graph->cfg->symbol->name, '.')))
		return false;
	return learn(solution, meeting->value, view_of_type(result->target, EVIDENCE_LATER_USE), meeting->insn);
}

/* An element of an array of records shows what the array is. */
static bool learn_from_element(struct solution *solution, const struct node *sum, struct view view)
{
	struct congruence index = node_at(solution->graph, sum->index)->congruence;
	struct value base = sum->operand;
	int64_t scale = sum->constant;
	if (scale == 1 && index.stride == 1) {
		index = node_at(solution->graph, base.node)->congruence;
		base = (struct value){0, sum->index};
	}
	int64_t stride = wrapping_multiply(index.stride, scale), size = (int64_t)view.type->size;
	if (size <= 1 || !stride || stride % size != 0 || node_is_anchor(solution->graph, base.node))
		return false;
	struct views known;
	views_of(solution, base, sum->insn, &known);
	if (views_have_record(&known, TRUST_LIKELY))
		return false;
	view.offset = wrapping_subtract(view.offset, wrapping_multiply(index.residue, scale));
	view.in_array = true;
	return learn(solution, base, view, sum->insn);
}

static bool learn_from_node(struct solution *solution, uint32_t id)
{
	const struct node *node = node_at(solution->graph, id);
	bool learnt = false;
	if (node->kind != KIND_MERGE && node->kind != KIND_SUM)
		return false;
	for (uint32_t i = solution->first_facts[id]; i; i = solution->facts.items[i - 1].next) {
		struct fact fact = solution->facts.items[i - 1];
		if (node->kind == KIND_SUM)
			learnt |= learn_from_element(solution, node, fact.view);
		/* What is said of a merge in one branch after it may be true of just one of its inputs. */
		bool is_only = i == solution->first_facts[id] && !fact.next;
		for (uint32_t input = 0; (fact.holds_everywhere || is_only) && input < node->input_count; input++) {
			const struct merge_input *from = &solution->graph->inputs.items[node->first_input + input];
			if (from->value.node != id)
				learnt |= learn(solution, from->value, fact.view, from->insn);
		}
	}
	return learnt;
}

static bool has_changed(const struct solution *solution, uint32_t node, uint32_t since)
{
	return since == 0 || solution->derived[node].changed_at > since;
}

static bool passes_unexplained(const struct solution *solution, const struct call *call)
{
	for (size_t i = 0; solution->unexplained && i < COUNT_OF(call->arguments); i++) {
		if (call->arguments[i].node >= FIXED_NODE_COUNT && solution->unexplained[call->arguments[i].node])
			return true;
	}
	return false;
}

bool flow_backward(struct solution *solution)
{
	const struct value_graph *graph = solution->graph;
	uint32_t since = solution->looked_back_at;
	bool learnt = false;
	solution->looked_back_at = solution->clock;
	VEC_EACH (call, &graph->calls) {
		if (has_changed(solution, call->target.node, since) || passes_unexplained(solution, call))
			learnt |= learn_from_call(solution, call);
	}
	VEC_EACH (meeting, &graph->meetings) {
		if (has_changed(solution, meeting->other.node, since) ||
		    (meeting->kind == MEETING_COMPARE && has_changed(solution, meeting->value.node, since)))
			learnt |= learn_from_meeting(solution, meeting);
	}
	for (size_t i = graph->order.count; i-- > 0;) {
		if (has_changed(solution, graph->order.items[i], since))
			learnt |= learn_from_node(solution, graph->order.items[i]);
	}
	return learnt;
}
