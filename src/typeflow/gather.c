/* The views of a value: its node's facts, what flows into the node, and what arithmetic carries over. */
#include "typeflow/function.h"

#include "typeflow/stride.h"

enum {
	DEPTH_LIMIT = 7, /* Of nested sums, each of which looks at both of its operands. */
	TAG_BITS = 0xf,  /* What malloc's alignment leaves free. */
};

/* What a program's addresses use, unless it asks for more. */
#define ADDRESS_BITS ((UINT64_C(1) << 47) - 1)

struct gathering {
	const struct solution *solution;
	uint32_t insn;
	unsigned depth;
};

static void gather(struct gathering at, struct value value, struct views *views);

static void gather_anchor(const struct solution *solution, struct value value, struct views *views)
{
	struct view view = {.offset = value.offset,
	                    .first_offset = value.offset,
	                    .source = value.node,
	                    .trust = TRUST_SURE,
	                    .location = NO_INDEX};
	if (value.node == NODE_CURRENT_TASK) {
		struct debuginfo *debuginfo = solution->function->debuginfo;
		const struct type *task = debuginfo ? debuginfo_record_named(debuginfo, "task_struct") : NULL;
		if (!task)
			return;
		view.type = task;
		view.name = "current";
		view.evidence = EVIDENCE_GLOBAL;
		view.base = value.node;
	} else if (node_is_frame(solution->graph, value.node)) {
		view.space = SPACE_FRAME;
	} else if (value.node == NODE_IMAGE || value.node == NODE_THREAD) {
		view.space = value.node == NODE_IMAGE ? SPACE_IMAGE : SPACE_THREAD;
	} else if (value.node == NODE_PER_CPU) {
		view.space = SPACE_PER_CPU;
	} else {
		return;
	}
	views_add(views, &view);
}

static void add_moved(struct views *views, const struct views *from, uint32_t sum, int64_t offset, int64_t stride)
{
	VEC_EACH (view, from) {
		struct view moved = *view;
		moved.offset = wrapping_add(moved.offset, offset);
		moved.stride = stride_with(moved.stride, stride);
		if (moved.type && moved.type->size && stride && stride % (int64_t)moved.type->size == 0)
			moved.base = sum;
		views_add(views, &moved);
	}
	views->is_conflict |= from->is_conflict;
}

static void add_indexed(struct views *views, struct views *from, uint32_t sum, struct congruence index, int64_t scale)
{
	int64_t step = wrapping_multiply(index.stride, scale);
	VEC_EACH (view, from) {
		if (!index.is_counter && step > view->open_step && step <= INT32_MAX)
			view->open_step = (uint32_t)step;
	}
	add_moved(views, from, sum, wrapping_multiply(index.residue, scale), step);
}

static bool is_segment_base(const struct views *views)
{
	return views->count && !views->items[0].stride &&
	       (views->items[0].space == SPACE_THREAD || views->items[0].space == SPACE_PER_CPU);
}

/* Lower is a better claim to be the pointer of a sum. */
static unsigned pointer_rank(const struct views *views)
{
	unsigned best = UINT8_MAX;
	VEC_EACH (view, views) {
		unsigned rank = view->trust > TRUST_SURE ? view->trust : 0;
		best = rank < best ? rank : best;
	}
	return best;
}

static bool same_origin(const struct view *a, const struct view *b)
{
	return a->space == b->space && type_same(a->type, b->type) && a->source == b->source &&
	       a->first_offset == b->first_offset;
}

/* pointer + (x - y): loops reach a second array from a pointer into the first, and lengths are differences. */
static bool gather_with_difference(struct gathering at, uint32_t sum, const struct views *pointer, uint32_t other,
                                   struct views *views)
{
	const struct node *difference = node_at(at.solution->graph, other);
	if (difference->kind != KIND_SUM || difference->constant != -1)
		return false;
	struct views x, y;
	gather(at, (struct value){0, difference->index}, &y);
	gather(at, difference->operand, &x);
	VEC_EACH (subtracted, &y) {
		VEC_EACH (added, &x) {
			if (added->type && same_origin(added, subtracted)) {
				int64_t stride = view_steps_by_objects(added) && view_steps_by_objects(subtracted)
				                         ? (int64_t)added->type->size
				                         : stride_with(added->stride, subtracted->stride);
				add_moved(views, pointer, sum, wrapping_subtract(added->offset, subtracted->offset),
				          stride);
				return true;
			}
		}
		VEC_EACH (walker, pointer) {
			if (same_origin(walker, subtracted)) {
				add_moved(views, &x, sum, wrapping_subtract(walker->offset, subtracted->offset),
				          stride_with(walker->stride, subtracted->stride));
				return true;
			}
		}
	}
	return false;
}

/* object + vtable[-n], where the vtable is the object's own, is a virtual base. */
static bool gather_virtual_base(struct gathering at, uint32_t sum, uint32_t object, uint32_t distance,
                                struct views *views)
{
	const struct node *entry = node_at(at.solution->graph, distance),
			  *vtable = node_at(at.solution->graph, entry->operand.node);
	if (entry->kind != KIND_LOAD || entry->operand.offset >= 0 || vtable->kind != KIND_LOAD ||
	    vtable->operand.node != object)
		return false;
	struct views derived;
	gather(at, vtable->operand, &derived);
	VEC_EACH (view, &derived) {
		struct field_path path;
		if (!view_is_record(view) || view->offset < 0 ||
		    !field_find(view->type, (uint64_t)view->offset, NULL, &path))
			continue;
		for (unsigned i = 0; i < path.depth; i++) {
			bool starts_here = (i ? path.steps[i - 1].offset : 0) == (uint64_t)view->offset;
			const struct type *type =
				starts_here ? type_virtual_base_by_vtable(i ? path.steps[i - 1].type : view->type,
			                                                  entry->operand.offset)
					    : NULL;
			if (!type)
				continue;
			struct view base = *view;
			base.type = type;
			base.offset = wrapping_subtract(0, vtable->operand.offset);
			base.stride = 0;
			base.base = sum;
			base.in_array = base.is_object = false;
			views_add(views, &base);
			return true;
		}
	}
	return false;
}

static void drop_records(struct views *views)
{
	size_t kept = 0;
	VEC_EACH (view, views) {
		if (!view_is_record(view) || view->offset != 0)
			views->items[kept++] = *view;
	}
	views->count = kept;
}

static void gather_sum(struct gathering at, uint32_t id, struct views *views)
{
	const struct value_graph *graph = at.solution->graph;
	const struct node *sum = node_at(graph, id);
	struct views left, right;
	if (sum->operand.node == NODE_ZERO)
		return;
	if (sum->constant == 1 && (gather_virtual_base(at, id, sum->operand.node, sum->index, views) ||
	                           gather_virtual_base(at, id, sum->index, sum->operand.node, views)))
		return;
	/* LLVM may leave a pointer's location in a register that has become a counter. */
	views_clear(&left);
	views_clear(&right);
	if (!node_at(graph, sum->operand.node)->congruence.is_counter)
		gather(at, sum->operand, &left);
	if ((sum->constant == 1 || sum->constant == -1) && !node_at(graph, sum->index)->congruence.is_counter)
		gather(at, (struct value){0, sum->index}, &right);
	views->is_pending |= left.is_pending || (right.is_pending && !left.count);
	views->is_conflict |= left.is_conflict || right.is_conflict;

	unsigned left_rank = pointer_rank(&left), right_rank = pointer_rank(&right);
	if (sum->constant != 1) {
		struct congruence index = node_at(graph, sum->index)->congruence;
		/* Less an unknown number of bytes, a pointer to a record has mostly left it for the one around it. */
		if (sum->constant == -1 && index.stride == 1)
			drop_records(&left);
		if (right_rank > left_rank)
			add_indexed(views, &left, id, index, sum->constant);
	} else if (is_segment_base(&left) && right.count) {
		add_moved(views, &right, id, left.items[0].offset, 0);
	} else if (is_segment_base(&right) && left.count) {
		add_moved(views, &left, id, right.items[0].offset, 0);
	} else if (left_rank < right_rank) {
		if (!gather_with_difference(at, id, &left, sum->index, views))
			add_indexed(views, &left, id, node_at(graph, sum->index)->congruence, 1);
	} else if (right_rank < left_rank) {
		if (!gather_with_difference(at, id, &right, sum->operand.node, views))
			add_indexed(views, &right, id, node_at(graph, sum->operand.node)->congruence, 1);
	}
}

/* High bits are a tag. So are the low bits of a pointer to a record; those of a pointer to scalars are alignment. */
static void gather_masked(struct gathering at, const struct node *node, struct views *views)
{
	uint64_t changed = node->kind == KIND_AND ? ~(uint64_t)node->constant : (uint64_t)node->constant;
	bool is_tag = !(changed & ADDRESS_BITS & ~(uint64_t)TAG_BITS);
	if (node->width != sizeof(uint64_t) || (!is_tag && (node->kind == KIND_OR || node->constant >= 0)))
		return;
	struct views operand;
	gather(at, node->operand, &operand);
	views->is_pending |= operand.is_pending;
	VEC_EACH (view, &operand) {
		if (view_is_record(view) && !view->stride && is_tag && view->offset >= 0 && view->offset <= TAG_BITS)
			view->offset = node->kind == KIND_AND ? view->offset & node->constant
			                                      : view->offset | (node->constant & TAG_BITS);
		else if (view_is_record(view) || !is_tag)
			continue;
		else if (changed & TAG_BITS)
			view->stride = 1;
		views_add(views, view);
	}
}

static void gather(struct gathering at, struct value value, struct views *views)
{
	const struct solution *solution = at.solution;
	views_clear(views);
	if (value.node < FIXED_NODE_COUNT || node_is_frame(solution->graph, value.node)) {
		gather_anchor(solution, value, views);
		return;
	}
	if (value.node >= solution->node_count || at.depth++ > DEPTH_LIMIT)
		return;
	const struct node *node = node_at(solution->graph, value.node);
	const struct derived *derived = &solution->derived[value.node];
	facts_gather(solution, value.node, at.insn, views);
	if (node->kind == KIND_SUM) {
		gather_sum(at, value.node, views);
	} else if (node->kind == KIND_AND || node->kind == KIND_OR) {
		gather_masked(at, node, views);
	} else if (node->kind == KIND_LOAD || node->kind == KIND_MERGE || node->kind == KIND_RESULT) {
		VEC_EACH (view, derived)
			views_add(views, view);
		views->is_pending = !derived->is_known;
		views->is_conflict = derived->is_conflict;
	}
	VEC_EACH (view, views)
		view->offset = wrapping_add(view->offset, value.offset);
}

void views_of(const struct solution *solution, struct value value, uint32_t insn, struct views *views)
{
	gather((struct gathering){solution, insn, 0}, value, views);
}

bool scalar_may_be_field(const struct solution *solution, struct value value, uint32_t insn)
{
	struct views views;
	views_of(solution, value, insn, &views);
	VEC_EACH (view, &views) {
		bool is_parameter = view->source < solution->node_count &&
		                    node_at(solution->graph, view->source)->kind == KIND_ENTRY;
		if (view_is_record(view) ? view->trust <= TRUST_SURE && !view->stride : view->type && is_parameter)
			return true;
	}
	return false;
}
