/* Chooses, among the views of an access's address, the one to answer with. */
#include "typeflow/hints.h"

/* Merges form cycles, so the walk to an origin needs an end. */
enum { ORIGIN_DEPTH_LIMIT = 16 };

struct candidate {
	const struct view *view;
	struct placement placement;
};

struct contest {
	struct candidate best;
	bool is_disputed;
};

/* Whether `a` is the better of two sure views that put the access in unrelated records. */
static bool outranks(const struct candidate *a, const struct candidate *b)
{
	/* After strength reduction, LLVM may leave a variable's location in a register that is now an offset from it.
	 */
	if (type_same(a->view->type, b->view->type) && a->view->base == b->view->base &&
	    !a->view->stride != !b->view->stride && a->placement.fit == b->placement.fit && !a->placement.is_indexed &&
	    !b->placement.is_indexed)
		return a->view->stride != 0;
	if (a->placement.is_beyond != b->placement.is_beyond)
		return b->placement.is_beyond;
	if (a->placement.fit != b->placement.fit)
		return a->placement.fit > b->placement.fit;
	if (a->view->trust != b->view->trust)
		return a->view->trust < b->view->trust;
	/* A cast gives the newer variable, and a variable outranks what was loaded. NO_INDEX wraps to 0. */
	return a->view->location + 1 > b->view->location + 1;
}

static bool encloses(const struct candidate *outer, const struct candidate *inner)
{
	struct view a = *outer->view, b = *inner->view;
	a.offset = (int64_t)outer->placement.offset;
	b.offset = (int64_t)inner->placement.offset;
	return view_contains(&a, &b);
}

static void enter(struct contest *contest, struct candidate candidate)
{
	struct candidate *best = &contest->best;
	if (!best->view) {
		*best = candidate;
		return;
	}
	bool is_sure = candidate.view->trust <= TRUST_SURE;
	if (type_same(best->view->type, candidate.view->type) && best->placement.offset == candidate.placement.offset) {
		if (outranks(&candidate, best))
			*best = candidate;
	} else if (encloses(&candidate, best)) {
		/* What is only likely claims no more than it must. */
		if (is_sure)
			*best = candidate;
	} else if (encloses(best, &candidate)) {
		if (!is_sure)
			*best = candidate;
	} else if (!is_sure) {
		contest->is_disputed = true;
	} else if (outranks(&candidate, best)) {
		*best = candidate;
	}
}

static bool is_in_incomplete_record(const struct views *views)
{
	VEC_EACH (view, views) {
		if (view->type && view->type->is_declaration)
			return true;
	}
	return false;
}

static const struct view *best_scalar(const struct views *views, const struct ir_access *access)
{
	const struct view *best = NULL;
	int best_score = -1;
	VEC_EACH (view, views) {
		if (!view->type || view_is_record(view) || !view_is_informative(view) ||
		    view->type->kind == TYPE_FUNCTION)
			continue;
		if (view->offset < 0 && !view->stride && is_in_incomplete_record(views))
			continue;
		if (view->is_object && !view->in_array && (view->stride || (uint64_t)view->offset >= view->type->size))
			continue;
		int score = 16 * (view->trust <= TRUST_SURE) + 8 * (view->type->size == access->width) +
		            4 * (view->holder || view->is_object) + 2 * (view->name != NULL) +
		            (view->trust == TRUST_LIVE);
		if (score > best_score) {
			best = view;
			best_score = score;
		}
	}
	return best;
}

static enum unknown_reason reason_of_origin(const struct value_graph *graph, uint32_t id)
{
	for (unsigned depth = 0; depth < ORIGIN_DEPTH_LIMIT; depth++) {
		const struct node *node = node_at(graph, id);
		if (node->kind == KIND_LOAD)
			return node_is_frame(graph, node->operand.node) ? REASON_NO_VARIABLE : REASON_UNTYPED_LOAD;
		if (node->kind == KIND_RESULT)
			return REASON_UNTYPED_CALL;
		if (node->kind == KIND_ENTRY || (node->kind == KIND_MERGE && !node->input_count))
			return REASON_NO_VARIABLE;
		if (node->kind == KIND_SUM)
			id = node->operand.node;
		else if (node->kind == KIND_MERGE)
			id = graph->inputs.items[node->first_input + node->input_count - 1].value.node == id
			             ? graph->inputs.items[node->first_input].value.node
			             : graph->inputs.items[node->first_input + node->input_count - 1].value.node;
		else
			return REASON_COMPUTED_POINTER;
	}
	return REASON_NO_VARIABLE;
}

static enum unknown_reason reason_for(const struct solution *solution, const struct views *views, uint32_t node)
{
	if (views_have_record(views, TRUST_SURE))
		return REASON_OUT_OF_BOUNDS;
	if (views->is_conflict)
		return REASON_CONFLICT;
	if (is_in_incomplete_record(views))
		return REASON_INCOMPLETE_TYPE;
	VEC_EACH (view, views) {
		if (view->type && view->type->kind == TYPE_VOID)
			return REASON_VOID_POINTER;
	}
	return reason_of_origin(solution->graph, node);
}

struct field_of_views {
	struct contest by_trust[TRUST_ELSEWHERE + 1];
	struct candidate without_field;
};

/* Nothing chooses between a record's two words by a number of bytes, or comes back into a record from its end, as a
 * copy to `record + 1` seems to with its last word: the address lies beyond it. */
static bool is_left_behind(const struct view *view, int64_t displacement)
{
	int64_t pointer = wrapping_subtract(view->offset, displacement), size = (int64_t)view->type->size;
	return view->open_step == 1 && !view->in_array &&
	       ((!view->offset && size <= 2 * WORD) || (displacement < 0 && pointer >= size));
}

/* As the instruction spells it, if the address is its own. A value's offset has other constants in it too. */
static int64_t displacement_of(const struct value_graph *graph, struct value address, uint32_t insn)
{
	const struct insn *at = &graph->cfg->insns.items[insn];
	bool is_own = at->access_count && value_equals(address, graph->addresses[at->first_access]);
	return is_own ? graph->cfg->accesses.items[at->first_access].address.constant : 0;
}

static void sort_views(const struct views *views, const struct ir_access *access, int64_t displacement,
                       struct field_of_views *sorted)
{
	VEC_EACH (view, views) {
		if (!view_is_record(view))
			continue;
		struct candidate candidate = {view, view_place(view, access)};
		bool is_sure = view->trust <= TRUST_SURE;
		if (is_sure ? candidate.placement.fit >= FIT_LOOSE
		            : placement_is_plausible(candidate.placement, access) &&
		                      (view->open_step != 1 || candidate.placement.fit == FIT_EXACT))
			enter(&sorted->by_trust[is_sure ? TRUST_SURE : view->trust], candidate);
		else if (candidate.placement.fit == FIT_NO_FIELD && !is_left_behind(view, displacement) &&
		         (is_sure || (view->trust == TRUST_LIKELY && !sorted->without_field.view)))
			sorted->without_field = candidate;
	}
}

/* A parameter or an element that is declared as a header may be any record with that header. A field mostly holds one
 * kind, so what one branch takes it for holds in the others. */
static bool may_be_many(const struct view *view)
{
	return view->trust <= TRUST_SURE && (view->evidence != EVIDENCE_LOADED || !view->holder || view->indirections);
}

/* Whether branches cast the pointer to different types, so that one branch says nothing of another. */
static bool is_polymorphic(const struct views *views)
{
	VEC_EACH (a, views) {
		for (const struct view *b = a + 1; view_is_record(a) && b < views->items + views->count; b++) {
			if (view_is_record(b) && !type_same(a->type, b->type) &&
			    (may_be_many(a) || may_be_many(b) || (!view_contains(a, b) && !view_contains(b, a))))
				return true;
		}
	}
	return false;
}

static bool steps_among_fields(const struct view *view)
{
	return view && view->is_stepped && view->trust <= TRUST_SURE;
}

static bool choose(struct target *target, struct candidate candidate)
{
	if (candidate.view) {
		target->view = *candidate.view;
		target->placement = candidate.placement;
	}
	return candidate.view != NULL;
}

static bool choose_winner(struct target *target, const struct contest *contest)
{
	return !contest->is_disputed && choose(target, contest->best);
}

/* A pool's slot is declared as bytes. A record that fits says what was built in them, even if only a later use does. */
static bool is_raw_storage(const struct candidate *candidate, const struct ir_access *access)
{
	return candidate->view && candidate->placement.fit == FIT_LOOSE && candidate->placement.leaf->size == 1 &&
	       !candidate->placement.is_indexed && access->width >= sizeof(int);
}

static bool choose_built_in_storage(struct target *target, const struct field_of_views *sorted,
                                    const struct ir_access *access)
{
	const struct contest *likely = &sorted->by_trust[TRUST_LIKELY];
	return is_raw_storage(&sorted->by_trust[TRUST_SURE].best, access) && likely->best.view &&
	       !is_raw_storage(&likely->best, access) && choose_winner(target, likely);
}

static bool choose_scalar(struct target *target, const struct view *scalar)
{
	return scalar &&
	       choose(target,
	              (struct candidate){scalar,
	                                 {.leaf = scalar->type, .fit = FIT_EXACT, .is_indexed = scalar->stride != 0}});
}

/* An array of records may be indexed by a number of bytes, such as the difference of two pointers. */
static bool choose_element(const struct solution *solution, struct target *target, const struct view *view,
                           struct value address, const struct ir_access *access)
{
	if (!view || view->stride != 1 || view->is_stepped || view->type->size > INT32_MAX)
		return false;
	struct view element = *view;
	element.stride = (uint32_t)view->type->size;
	element.base = address.node;
	element.in_array = true;
	struct view at_node = element;
	at_node.offset = wrapping_subtract(at_node.offset, address.offset);
	return uses_fit_as_element(solution, &at_node, address.node) &&
	       choose(target, (struct candidate){&element, view_place(&element, access)});
}

static bool choose_container(struct solution *solution, struct target *target, const struct views *views,
                             struct value address, uint32_t insn, const struct ir_access *access)
{
	struct view container;
	if (solution->depth != DEPTH_WIDE || target->space != SPACE_TYPED ||
	    !container_of_views(solution, views, address, insn, &container))
		return false;
	struct placement placement = view_place(&container, access);
	return placement.fit >= FIT_LOOSE && choose(target, (struct candidate){&container, placement});
}

/* The views of an address with its objects looked up, and the scalar that is left if no record is found. */
struct evidence_at {
	struct views views;
	const struct view *scalar;
};

static bool choose_by_types(const struct solution *solution, struct target *target, struct evidence_at *known,
                            struct value address, uint32_t insn, const struct ir_access *access)
{
	struct views *views = &known->views;
	*target = (struct target){.miss = attribution_unknown(REASON_NONE)};
	views_of(solution, address, insn, views);
	target->is_pending = views->is_pending;
	VEC_EACH (view, views) {
		if (view->space != SPACE_TYPED) {
			target->space = view->space;
			target->address = *view;
			view_find_object(solution, view, insn, &target->miss);
		}
	}

	struct field_of_views sorted = {0};
	sort_views(views, access, displacement_of(solution->graph, address, insn), &sorted);
	const struct view *scalar = known->scalar = best_scalar(views, access);
	bool scalar_is_sure = scalar && scalar->trust <= TRUST_SURE && scalar->type->size == access->width;
	/* A reference to a scalar may lie in a larger record than another view knows of. */
	bool is_in_record = views_have_record(views, TRUST_SURE);
	if (choose_built_in_storage(target, &sorted, access) || choose_winner(target, &sorted.by_trust[TRUST_SURE]) ||
	    choose_winner(target, &sorted.by_trust[TRUST_LIKELY]) ||
	    (scalar_is_sure && !is_in_record && choose_scalar(target, scalar)) ||
	    choose_element(solution, target, sorted.without_field.view, address, access) ||
	    ((!scalar_is_sure || steps_among_fields(sorted.without_field.view)) &&
	     choose(target, sorted.without_field)) ||
	    (!sorted.by_trust[TRUST_LIKELY].is_disputed && !is_polymorphic(views) &&
	     choose_winner(target, &sorted.by_trust[TRUST_ELSEWHERE])))
		return true;
	target->is_disputed = sorted.by_trust[TRUST_LIKELY].is_disputed || sorted.by_trust[TRUST_ELSEWHERE].is_disputed;
	return false;
}

struct target target_by_types(const struct solution *solution, struct value address, uint32_t insn,
                              const struct ir_access *access)
{
	struct target target;
	struct evidence_at known;
	choose_by_types(solution, &target, &known, address, insn, access);
	return target;
}

bool target_is_doubtful(const struct target *target, unsigned width)
{
	const struct view *view = &target->view;
	if (!view->type)
		return target->miss.kind == ATTRIBUTION_UNKNOWN && target->space == SPACE_TYPED;
	if (!view_is_record(view))
		return view->type->size != width || (width == 1 && view->offset);
	bool is_beside = !view->stride && (uint64_t)view->offset != target->placement.offset;
	bool is_partial = target->placement.fit != FIT_EXACT &&
	                  (width <= WORD || target->placement.fit == FIT_NO_FIELD || target->placement.leaf->size == 1);
	return view->trust > TRUST_SURE || is_beside || is_partial || target->placement.is_beyond ||
	       (view->open_step == 1 && width > 1);
}

/* What types say stands where the source agrees with it, since they may know of a larger record. */
static bool choose_from_source(struct solution *solution, struct target *target, struct value address, uint32_t insn,
                               const struct ir_access *access)
{
	struct view named, found = target->view;
	if (!solution->reads_source || (target->is_pending && !found.type) ||
	    !target_is_doubtful(target, access->width) || !view_from_source(solution, address, insn, &named))
		return false;
	struct placement placement = view_place(&named, access);
	found.offset = (int64_t)target->placement.offset;
	/* Only a cast explains why a field that fits is not the one. */
	if (view_is_record(&found) && target->placement.fit == FIT_EXACT && named.trust > TRUST_SURE)
		return false;
	return (target->placement.fit >= FIT_LOOSE && view_contains(&found, &named)) ||
	       (placement.fit >= FIT_LOOSE && choose(target, (struct candidate){&named, placement}));
}

/* gcc gives no place for `this` in a constructor that it inlines after a placement `new`. */
static void prefer_constructed(const struct solution *solution, struct target *target, uint32_t insn,
                               const struct ir_access *access)
{
	struct field_path path;
	if (!access->writes || !view_is_record(&target->view) || target->placement.fit < FIT_LOOSE ||
	    target->placement.is_indexed ||
	    (target->placement.leaf->size != 1 && target->view.type->kind != TYPE_UNION) ||
	    !field_find(target->view.type, target->placement.offset, &(struct field_hint){.width = 1}, &path) ||
	    path.depth < 2 || path.steps[path.depth - 1].member || path.steps[path.depth - 1].type->size != 1)
		return;
	const struct field_step *bytes = &path.steps[path.depth - 2];
	struct view built = target->view;
	built.type = hint_constructed(solution->function, insn, bytes->type->size);
	if (!built.type ||
	    view_contains(&(struct view){.type = built.type, .offset = target->view.offset}, &target->view))
		return;
	built.offset = (int64_t)(target->placement.offset - bytes->offset);
	built.stride = 0;
	built.in_array = built.is_object = false;
	built.evidence = EVIDENCE_CONTAINER;
	struct placement placement = view_place(&built, access);
	if (placement_is_plausible(placement, access))
		choose(target, (struct candidate){&built, placement});
}

struct target target_of(struct solution *solution, struct value address, uint32_t insn, const struct ir_access *access)
{
	struct target target;
	struct evidence_at known;
	bool is_typed = choose_by_types(solution, &target, &known, address, insn, access);
	prefer_constructed(solution, &target, insn, access);
	if (choose_from_source(solution, &target, address, insn, access) || is_typed ||
	    choose_container(solution, &target, &known.views, address, insn, access) ||
	    choose_scalar(&target, known.scalar))
		return target;
	known.views.is_conflict |= target.is_disputed;
	if (target.miss.kind == ATTRIBUTION_UNKNOWN && target.miss.reason == REASON_NONE)
		target.miss.reason = reason_for(solution, &known.views, address.node);
	return target;
}
