/* Carries types forwards: into loads from typed fields, into the results of calls, and through merges. */
#include "typeflow/go_maps.h"
#include "typeflow/signature.h"
#include "typeflow/stride.h"
#include "typeflow/summaries.h"

#include <limits.h>
#include <sys/param.h>

enum {
	ROUND_LIMIT = 8,   /* A round carries a type through one more loop-carried pointer; real loops have fewer. */
	DERIVED_LIMIT = 4, /* Views kept for a node: a member, the records around it, and one cast. */
	STORE_LIMIT = 16,  /* A frame word with more stores is reused for unrelated values. */
};

static const struct ir_access word_read = {.width = WORD, .reads = true};

static bool join_addresses(const struct view *a, const struct view *b, struct view *joined)
{
	if (a->space != b->space || a->source != b->source || a->first_offset != b->first_offset)
		return false;
	*joined = *a;
	joined->stride = stride_with(stride_with(a->stride, b->stride), wrapping_subtract(a->offset, b->offset));
	joined->trust = MAX(a->trust, b->trust);
	return true;
}

/* Addresses of one object stay addresses; those of different objects can only share a type. */
static bool join_views(const struct solution *solution, uint32_t insn, struct view a, struct view b,
                       struct view *joined)
{
	struct attribution miss;
	if (a.space != SPACE_TYPED && join_addresses(&a, &b, joined))
		return true;
	if ((a.space != SPACE_TYPED && !view_find_object(solution, &a, insn, &miss)) ||
	    (b.space != SPACE_TYPED && !view_find_object(solution, &b, insn, &miss)))
		return false;
	if (a.first_offset != b.first_offset)
		b.source = NO_INDEX;
	if (!view_join(&a, &b, joined))
		return false;
	if (a.name != b.name && (a.is_object || b.is_object)) {
		joined->name = NULL;
		joined->is_object = false;
	}
	return true;
}

struct merging {
	const struct solution *solution;
	struct views *merged;
	struct view opaque; /* A `void *` among the inputs, kept to say why there is no type. */
	uint32_t insn;      /* Where the latest frame address was handed over. */
	bool has_input, has_untyped_input, may_be_elsewhere;
};

/* Keeps the views that say something, and those from other branches only where there are no better. */
static void keep_informative(struct merging *merging, struct views *input)
{
	bool has_better = views_have_record(input, TRUST_LIKELY);
	size_t kept = 0;
	VEC_EACH (view, input) {
		if (!view_is_informative(view))
			merging->opaque = *view;
		else if (view->trust < TRUST_ELSEWHERE || !has_better)
			input->items[kept++] = *view;
	}
	input->count = kept;
}

/* Lower is better: the same record first, then any record, then the more trusted. */
static unsigned join_rank(const struct view *a, const struct view *b, const struct view *joined)
{
	bool is_same = type_same(a->type, joined->type) && type_same(b->type, joined->type);
	bool is_tight = joined->stride == a->stride || view_steps_by_objects(joined) || a->source == b->source;
	return 32U * (joined->type && !view_is_record(joined)) + 16U * !is_same + 8U * !is_tight + joined->trust;
}

static void join_with_best(const struct solution *solution, uint32_t insn, const struct view *a,
                           const struct views *others, struct views *joined)
{
	struct view best, view;
	unsigned best_rank = UINT_MAX;
	VEC_EACH (b, others) {
		if (join_views(solution, insn, *a, *b, &view) && join_rank(a, b, &view) < best_rank) {
			best = view;
			best_rank = join_rank(a, b, &view);
		}
	}
	if (best_rank != UINT_MAX)
		views_add(joined, &best);
}

static unsigned worth(const struct view *view)
{
	return 4U * (view->trust <= TRUST_SURE) + 2U * (!view->type || view_is_record(view)) +
	       (view->trust <= TRUST_LIKELY);
}

/* Only the first few are kept. The sort is stable. */
static void put_best_first(struct views *views)
{
	for (size_t i = 1; i < views->count; i++) {
		struct view view = views->items[i];
		size_t at = i;
		for (; at && worth(&views->items[at - 1]) < worth(&view); at--)
			views->items[at] = views->items[at - 1];
		views->items[at] = view;
	}
}

static void merge_value(struct merging *merging, struct value value, uint32_t insn)
{
	struct views input, joined;
	if (value.node == NODE_ZERO)
		return;
	views_of(merging->solution, value, insn, &input);
	if (input.is_pending)
		return;
	keep_informative(merging, &input);
	if (!input.count) {
		merging->has_untyped_input = merging->may_be_elsewhere = true;
		merging->merged->is_conflict |= input.is_conflict;
		return;
	}
	merging->insn = input.items->space == SPACE_FRAME ? insn : merging->insn;
	if (!merging->has_input) {
		input.is_conflict = merging->merged->is_conflict;
		*merging->merged = input;
		merging->has_input = true;
		return;
	}
	views_clear(&joined);
	VEC_EACH (a, merging->merged)
		join_with_best(merging->solution, insn, a, &input, &joined);
	joined.is_conflict = merging->merged->is_conflict || !joined.count;
	*merging->merged = joined;
}

/* A pointer that is a frame address or else something unknown, as a tree's header or one of its nodes, has the type
 * of what is there. It is not that object, and the variables beside it are not beside the other. */
static void keep_only_type(const struct merging *merging, struct view *view)
{
	struct attribution miss;
	struct field_path path;
	if (!view_find_object(merging->solution, view, merging->insn, &miss))
		*view = view_of_type(type_void(), EVIDENCE_LOADED);
	if (!view_is_record(view) || view->in_array || view->offset < 0)
		return;
	field_find(view->type, (uint64_t)view->offset, NULL, &path);
	struct view member = *view;
	for (unsigned i = 0; i < path.depth; i++) {
		if (type_is_record(path.steps[i].type) && path.steps[i].offset == (uint64_t)view->offset) {
			member.type = path.steps[i].type;
			member.offset = 0;
		}
	}
	*view = member;
	view->name = NULL;
	view->location = NO_INDEX;
	view->is_object = false;
	view->evidence = EVIDENCE_LOADED;
	view->source = view->base = NO_INDEX;
}

static void finish_merging(const struct merging *merging)
{
	struct views *merged = merging->merged;
	if (merged->is_conflict)
		merged->count = 0;
	VEC_EACH (view, merged) {
		if (view->space == SPACE_FRAME && !view->stride && merging->may_be_elsewhere)
			keep_only_type(merging, view);
	}
	put_best_first(merged);
	VEC_EACH (view, merged)
		view->trust = MAX(view->trust, merging->has_untyped_input ? TRUST_LIKELY : TRUST_SURE);
	if (!merged->count && !merged->is_conflict && merging->opaque.type)
		views_add(merged, &merging->opaque);
}

static void derive_merge(const struct solution *solution, uint32_t id, struct views *views)
{
	const struct node *node = node_at(solution->graph, id);
	struct merging merging = {.solution = solution, .merged = views};
	views->is_conflict = solution->derived[id].is_conflict;
	for (uint32_t i = 0; i < node->input_count && !views->is_conflict; i++) {
		const struct merge_input *input = &solution->graph->inputs.items[node->first_input + i];
		merge_value(&merging, input->value, input->insn);
	}
	finish_merging(&merging);
	VEC_EACH (view, views) {
		if (view_steps_by_objects(view))
			view->base = id;
	}
}

static int by_address(const void *left, const void *right)
{
	const struct meeting *a = left, *b = right;
	int order = value_compare(a->other, b->other);
	return order ? order : COMPARE(a->insn, b->insn);
}

/* A frame word that is not followed, and that no variable types, holds one of the values stored in it. */
static void derive_from_stores(const struct solution *solution, struct value address, struct views *views)
{
	struct merging merging = {.solution = solution,
	                          .merged = views,
	                          .has_untyped_input = true,
	                          .may_be_elsewhere = frame_word_may_change(&solution->function->frame, address)};
	size_t low = 0, high = solution->frame_stores.count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (value_compare(solution->frame_stores.items[middle].other, address) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	views_clear(views);
	for (size_t i = low;
	     i < solution->frame_stores.count && value_equals(solution->frame_stores.items[i].other, address); i++) {
		views->is_conflict |= i - low == STORE_LIMIT;
		if (views->is_conflict)
			break;
		merge_value(&merging, solution->frame_stores.items[i].value, solution->frame_stores.items[i].insn);
	}
	finish_merging(&merging);
}

static bool holds_per_cpu_base(const struct solution *solution, const struct target *target)
{
	struct image *image = solution->graph->cfg->image;
	if (!image_is_kernel(image) || (target->space != SPACE_IMAGE && target->space != SPACE_PER_CPU))
		return false;
	/* BTF has no ordinary globals, so the symbol table names this one. */
	const struct symbol *symbol = image_data_symbol(image, (link_addr){(uint64_t)target->address.offset});
	const char *name = target->view.type && target->view.name ? target->view.name : symbol ? symbol->name : "";
	return strcmp(name, "__per_cpu_offset") == 0 || strcmp(name, "this_cpu_off") == 0;
}

static void name_loaded(struct view *view, const struct target *from)
{
	view->trust = MAX(view->trust, from->view.trust);
	if (view_is_record(&from->view)) {
		view->holder = from->view.type;
		view->holder_offset = (uint32_t)from->placement.offset;
		return;
	}
	view->name = from->view.name;
	view->holder = from->view.holder;
	view->holder_offset = from->view.holder_offset;
	view->location = from->view.is_object ? from->view.location : NO_INDEX;
	view->indirections = (uint8_t)(from->view.indirections + (!from->view.is_object || from->view.in_array));
}

/* `node->less` or `node->greater`, chosen without a branch. */
static void derive_from_either_field(const struct solution *solution, struct target *from, uint32_t id,
                                     struct views *views)
{
	struct views other;
	if (from->view.offset < 0 || from->view.stride < WORD)
		return;
	from->placement.offset = (uint64_t)from->view.offset;
	views_of_word(solution, from->view.type, from->placement.offset, id, EVIDENCE_LOADED, views);
	for (int direction = 1; direction >= -1 && views->count; direction -= 2) {
		views_of_word(solution, from->view.type,
		              from->placement.offset + (uint64_t)(direction * (int64_t)from->view.stride), id,
		              EVIDENCE_LOADED, &other);
		if (other.count && view_same_place(views->items, other.items))
			return;
	}
	views_clear(views);
}

/* Several of a union's pointers fit the accesses. */
static void derive_from_named_member(struct solution *solution, const struct target *from, uint32_t id,
                                     struct views *views)
{
	const char *const *names =
		loaded_member_names_from_source(solution, id, from->view.type, from->placement.offset);
	if (names)
		views_of_named_word(solution, from->view.type, from->placement.offset, id, names, views);
}

static void derive_load(struct solution *solution, uint32_t id, struct views *views)
{
	const struct node *node = node_at(solution->graph, id);
	struct target from = target_of(solution, node->operand, node->insn, &word_read);
	if (from.miss.kind == ATTRIBUTION_GOT) {
		views_of_loaded_word(solution, (link_addr){(uint64_t)from.address.offset}, views);
		return;
	}
	if (holds_per_cpu_base(solution, &from)) {
		views_add(views, &(struct view){.space = SPACE_PER_CPU,
		                                .source = NODE_PER_CPU,
		                                .trust = TRUST_SURE,
		                                .location = NO_INDEX});
		return;
	}
	if (from.view.type && from.placement.fit >= FIT_LOOSE)
		views_of_word(solution, from.view.type, from.placement.offset, id, EVIDENCE_LOADED, views);
	else if (from.view.type)
		derive_from_either_field(solution, &from, id, views);
	if (views->is_conflict)
		derive_from_named_member(solution, &from, id, views);
	views->is_pending = from.is_pending && !from.view.type;
	VEC_EACH (view, views) {
		view->source = view->base = id;
		view->insn = node->insn;
		name_loaded(view, &from);
	}
	if (node_is_frame(solution->graph, node->operand.node) &&
	    !(views->count && view_is_informative(views->items))) {
		struct views stored;
		derive_from_stores(solution, node->operand, &stored);
		VEC_EACH (view, &stored)
			views_add(views, view);
	}
}

/* __tls_get_addr and TLS descriptors are called with the address of a GOT entry that names the variable. */
static bool derive_thread_local(const struct solution *solution, const struct call *call, struct views *views)
{
	struct image *image = solution->graph->cfg->image;
	const struct value given[] = {call->arguments[0], call->in_return_register};
	for (size_t i = 0; i < COUNT_OF(given); i++) {
		link_addr address = {(uint64_t)given[i].offset};
		if (given[i].node == NODE_IMAGE && image_region(image, address) == REGION_GOT &&
		    image_loaded_word(image, address).kind == WORD_THREAD_INDEX) {
			views_of_loaded_word(solution, address, views);
			return true;
		}
	}
	return false;
}

static void derive_result(struct solution *solution, uint32_t id, struct views *views)
{
	const struct node *node = node_at(solution->graph, id);
	const struct call *call = values_call_at(solution->graph, node->insn);
	uint64_t offset = node->place == solution->graph->cfg->convention->result_registers[0] ? 0 : WORD;
	struct signature signature;
	if (call && offset == 0 && views_of_map_element(solution, call, views)) {
		VEC_EACH (view, views) {
			view->source = view->base = id;
			view->insn = node->insn;
		}
		return;
	}
	if (!call || (offset == 0 && derive_thread_local(solution, call, views)) ||
	    !signature_of_call(solution, call, &signature))
		return;
	if (signature.result_place == RESULT_IN_REGISTERS && offset >= signature.result->size) {
		if (node->keeps_registers)
			views_of(solution, node->operand, node->insn, views);
		return;
	}
	if (signature.result_place != RESULT_UNCLEAR &&
	    (offset == 0 || signature.result_place == RESULT_IN_REGISTERS)) {
		struct argument result = {signature.result, NULL, 0, (uint8_t)offset,
		                          signature.result_place == RESULT_IN_MEMORY};
		argument_views(solution, &result, id, EVIDENCE_RETURNED, views);
	}
	if (offset == 0 && solution->depth == DEPTH_WIDE && views->count && !view_is_informative(views->items))
		summary_add_result(solution, call, views);
	VEC_EACH (view, views) {
		view->source = view->base = id;
		view->insn = node->insn;
		view->name = signature.name;
	}
}

static bool update(struct solution *solution, struct derived *derived, const struct views *views)
{
	size_t count = MIN(views->count, DERIVED_LIMIT);
	bool is_known = count || !views->is_pending;
	bool changed =
		derived->count != count || derived->is_known != is_known || derived->is_conflict != views->is_conflict;
	for (size_t i = 0; i < count && !changed; i++)
		changed = !view_same_place(&derived->items[i], &views->items[i]) ||
		          derived->items[i].trust != views->items[i].trust ||
		          (derived->items[i].holder && !views->items[i].holder);
	if (!changed)
		return false;
	if (count > derived->capacity) {
		derived->items = ARENA_NEW(&solution->arena, struct view, count);
		derived->capacity = (uint8_t)count;
	}
	for (size_t i = 0; i < count; i++)
		derived->items[i] = views->items[i];
	derived->count = (uint8_t)count;
	derived->is_known = is_known;
	derived->is_conflict = views->is_conflict;
	return true;
}

static uint32_t later_of(const struct solution *solution, uint32_t time, uint32_t node)
{
	return MAX(time, solution->derived[node].changed_at);
}

/* When anything that the node's views come from last changed. */
static uint32_t inputs_changed_at(const struct solution *solution, const struct node *node)
{
	const struct value_graph *graph = solution->graph;
	if (node->kind == KIND_LOAD && node_is_frame(graph, node->operand.node))
		return solution->clock;
	uint32_t time = later_of(solution, later_of(solution, 1, node->operand.node), node->index);
	for (uint32_t i = 0; i < node->input_count; i++)
		time = later_of(solution, time, graph->inputs.items[node->first_input + i].value.node);
	const struct call *call = node->kind == KIND_RESULT ? values_call_at(graph, node->insn) : NULL;
	return call ? later_of(solution, later_of(solution, time, map_looked_up(solution, call).node),
	                       call->target.node)
	            : time;
}

static bool derive(struct solution *solution, uint32_t id)
{
	const struct node *node = node_at(solution->graph, id);
	struct derived *derived = &solution->derived[id];
	uint32_t inputs_time = inputs_changed_at(solution, node);
	if (node->kind == KIND_SUM || node->kind == KIND_AND || node->kind == KIND_OR) {
		derived->changed_at = MAX(derived->changed_at, inputs_time);
		return false;
	}
	if (derived->derived_at >= inputs_time || node_is_anchor(solution->graph, id))
		return false;
	derived->derived_at = solution->clock;
	struct views views;
	views_clear(&views);
	if (node->width == WORD && node->kind == KIND_LOAD)
		derive_load(solution, id, &views);
	else if (node->width == WORD && node->kind == KIND_MERGE)
		derive_merge(solution, id, &views);
	else if (node->kind == KIND_RESULT)
		derive_result(solution, id, &views);
	bool changed = update(solution, derived, &views);
	if (changed)
		solution_touch(solution, id);
	return changed;
}

void flow_forward(struct solution *solution)
{
	const struct value_graph *graph = solution->graph;
	solution->frame_stores.count = 0;
	VEC_EACH (meeting, &graph->meetings) {
		if (meeting->kind == MEETING_STORE && node_is_frame(graph, meeting->other.node))
			VEC_PUSH(&solution->frame_stores, *meeting);
	}
	VEC_SORT(&solution->frame_stores, by_address);
	bool changed = true;
	for (unsigned round = 0; changed && round < ROUND_LIMIT; round++) {
		changed = false;
		VEC_EACH (id, &graph->order)
			changed |= derive(solution, *id);
	}
}
