/* Which pointer an address is made from. It needs no types, so it serves assembly too. A value is expanded into a sum
 * of nodes, since `source - target + aligned(target)` is a pointer into the source only once the targets cancel. */
#include "typeflow/stride.h"
#include "typeflow/tracing/trail.h"

enum {
	TERM_LIMIT = 6,  /* Two pointers, their difference, a length and an index. */
	SUM_LIMIT = 192, /* Sums that are looked at. glibc's memmove, with its many ways into one loop, needs dozens. */
	ADDRESS_BITS = 47,
	HEADER_SIZE = 64, /* A container's header on the stack reaches no further from its sentinel. */
};

struct sum {
	struct terms {
		struct term {
			uint32_t node;
			int32_t factor;
		} items[TERM_LIMIT]; /* By node; the unused ones are zero. */
		size_t count;
	} terms;
	int64_t offset;
};

struct expansion {
	struct traced_function *function;
	const struct value_graph *graph;
	uint32_t insn;
	bool differences_are_numbers;
	struct bases *bases;
	VEC(struct sum) sums;
};

/* Aligning a pointer, or setting or clearing its tag. */
static bool is_pointer_mask(const struct node *node)
{
	if (node->kind == KIND_OR)
		return node->constant >= 0 && node->constant <= UINT8_MAX;
	return node->kind == KIND_AND && (node->constant >> (ADDRESS_BITS - 1) & 1);
}

static bool is_number(const struct value_graph *graph, uint32_t id)
{
	const struct node *node = node_at(graph, id);
	if (node_is_anchor(graph, id) || id == NODE_ANY_INDEX)
		return id == NODE_UNDEFINED || id == NODE_ZERO || id == NODE_ANY_INDEX;
	if (node->width != WORD || node->congruence.is_counter)
		return true;
	if (node->kind == KIND_SUM)
		return node->operand.node == NODE_ZERO && node->constant != -1;
	return node->kind != KIND_ENTRY && node->kind != KIND_LOAD && node->kind != KIND_RESULT &&
	       node->kind != KIND_MERGE && !is_pointer_mask(node);
}

static bool is_source(const struct value_graph *graph, uint32_t id)
{
	enum node_kind kind = node_at(graph, id)->kind;
	return node_is_anchor(graph, id) || kind == KIND_ENTRY || kind == KIND_LOAD || kind == KIND_RESULT;
}

/* The operand of a sum that is surely its pointer, or NODE_UNDEFINED. */
static uint32_t pointer_of_sum(const struct value_graph *graph, const struct node *sum)
{
	if (sum->constant != 1 || is_number(graph, sum->index))
		return sum->operand.node;
	return is_number(graph, sum->operand.node) ? sum->index : NODE_UNDEFINED;
}

static bool *find_dereferenced(const struct value_graph *graph, size_t node_count)
{
	bool *is_dereferenced = memory_zeroed(node_count, sizeof(bool));
	AUTO_VEC VEC(uint32_t) waiting = {0};
	VEC_EACH (id, &graph->order)
		if (node_at(graph, *id)->first_use != NO_INDEX)
			VEC_PUSH(&waiting, *id);
	while (waiting.count) {
		uint32_t id = waiting.items[--waiting.count];
		const struct node *node = node_at(graph, id);
		if (id >= node_count || is_dereferenced[id] || is_number(graph, id))
			continue;
		is_dereferenced[id] = true;
		for (uint32_t i = 0; i < node->input_count; i++)
			VEC_PUSH(&waiting, graph->inputs.items[node->first_input + i].value.node);
		if (node->kind == KIND_SUM || is_pointer_mask(node))
			VEC_PUSH(&waiting, node->kind == KIND_SUM ? pointer_of_sum(graph, node) : node->operand.node);
	}
	return is_dereferenced;
}

static bool is_known_pointer(const struct expansion *expansion, uint32_t id)
{
	struct traced_function *function = expansion->function;
	if (node_is_anchor(expansion->graph, id))
		return true;
	if (!function->is_dereferenced)
		function->is_dereferenced = find_dereferenced(expansion->graph, function->local->node_count);
	if (id < function->local->node_count && function->is_dereferenced[id])
		return true;
	struct views views;
	views_of(function->local, (struct value){0, id}, expansion->insn, &views);
	/* A vtable is declared to hold functions, but it also has the distances to virtual bases. */
	bool is_from_vtable = views.count && views.items->type && views.items->type->kind == TYPE_FUNCTION;
	return (views.count && !is_from_vtable) || views.is_conflict;
}

static void vary(struct expansion *expansion, int64_t step)
{
	expansion->bases->stride = stride_with(expansion->bases->stride, step);
}

static void remove_term(struct terms *terms, struct term *term)
{
	memmove(term, term + 1, (size_t)(terms->items + --terms->count - term) * sizeof(*term));
	terms->items[terms->count] = (struct term){0};
}

static void add_value(struct expansion *expansion, struct sum *sum, struct value value, int64_t factor)
{
	struct terms *terms = &sum->terms;
	sum->offset = wrapping_add(sum->offset, wrapping_multiply(value.offset, factor));
	if (value.node == NODE_ZERO)
		return;
	if ((factor != 1 && factor != -1) || is_number(expansion->graph, value.node)) {
		struct congruence number = node_at(expansion->graph, value.node)->congruence;
		sum->offset = wrapping_add(sum->offset, wrapping_multiply(number.residue, factor));
		vary(expansion, wrapping_multiply(number.stride, factor));
		return;
	}
	struct term *term = terms->items;
	while (term < terms->items + terms->count && term->node < value.node)
		term++;
	if (term < terms->items + terms->count && term->node == value.node) {
		if (!(term->factor += (int32_t)factor))
			remove_term(terms, term);
	} else if (terms->count == TERM_LIMIT) {
		expansion->bases->is_incomplete = true;
	} else {
		memmove(term + 1, term, (size_t)(terms->items + terms->count++ - term) * sizeof(*term));
		*term = (struct term){value.node, (int32_t)factor};
	}
}

static bool is_anchored(const struct expansion *expansion, const struct terms *terms)
{
	VEC_EACH (term, terms)
		if (node_is_anchor(expansion->graph, term->node))
			return true;
	return false;
}

/* Meeting a sum again at another offset closes a loop; but an anchor's offset tells one object from another. */
static void queue(struct expansion *expansion, const struct sum *sum)
{
	bool may_be_other_object = sum->terms.count == 1 && is_anchored(expansion, &sum->terms);
	VEC_EACH (seen, &expansion->sums) {
		if (memcmp(&seen->terms, &sum->terms, sizeof(sum->terms)) == 0 &&
		    (seen->offset == sum->offset || !may_be_other_object)) {
			vary(expansion, wrapping_subtract(seen->offset, sum->offset));
			return;
		}
	}
	if (expansion->sums.count == SUM_LIMIT)
		expansion->bases->is_incomplete = true;
	else
		VEC_PUSH(&expansion->sums, *sum);
}

static void add_base(struct expansion *expansion, struct base base)
{
	struct bases *bases = expansion->bases;
	VEC_EACH (known, bases) {
		if (known->value.node == base.value.node &&
		    (known->value.offset == base.value.offset || !node_is_anchor(expansion->graph, base.value.node) ||
		     bases->stride == 1)) {
			vary(expansion, wrapping_subtract(known->value.offset, base.value.offset));
			known->is_guess &= base.is_guess;
			return;
		}
	}
	if (bases->count == BASE_LIMIT)
		bases->is_incomplete = true;
	else
		bases->items[bases->count++] = base;
}

/* Of a sum of sources, the one pointer; or, where none is known to be one, each that may be. */
static void choose_base(struct expansion *expansion, const struct sum *sum)
{
	const struct term *pointer = NULL;
	size_t pointers = 0, added = 0;
	VEC_EACH (term, &sum->terms) {
		added += term->factor == 1;
		if (sum->terms.count == 1 || is_known_pointer(expansion, term->node)) {
			pointer = term;
			pointers++;
		}
	}
	if (sum->terms.count > 1)
		vary(expansion, 1);
	if (!added || pointers > 1 || (pointer && pointer->factor != 1)) {
		expansion->bases->is_incomplete = true;
		return;
	}
	VEC_EACH (term, &sum->terms)
		if (pointer ? term == pointer : term->factor == 1)
			add_base(expansion, (struct base){{sum->offset, term->node}, !pointer && added > 1});
}

static void expand_merge(struct expansion *expansion, const struct sum *rest, const struct node *merge, int32_t factor)
{
	expansion->bases->is_incomplete |= !merge->input_count;
	for (uint32_t i = 0; i < merge->input_count; i++) {
		struct value input = expansion->graph->inputs.items[merge->first_input + i].value;
		struct sum sum = *rest;
		add_value(expansion, &sum, input, factor);
		/* A null pointer is not dereferenced. */
		if (sum.terms.count || input.node != NODE_ZERO)
			queue(expansion, &sum);
	}
}

static void expand(struct expansion *expansion, struct sum sum)
{
	struct term *term = sum.terms.items + sum.terms.count;
	while (term > sum.terms.items && is_source(expansion->graph, term[-1].node))
		term--;
	if (term-- == sum.terms.items) {
		choose_base(expansion, &sum);
		return;
	}
	const struct node *node = node_at(expansion->graph, term->node);
	int32_t factor = term->factor;
	remove_term(&sum.terms, term);
	if (node->kind == KIND_MERGE) {
		expand_merge(expansion, &sum, node, factor);
		return;
	}
	bool is_difference = node->kind == KIND_SUM && node->constant == -1;
	if (is_difference && expansion->differences_are_numbers && sum.terms.count) {
		vary(expansion, 1);
	} else {
		add_value(expansion, &sum, node->operand, factor);
		if (node->kind == KIND_SUM)
			add_value(expansion, &sum, (struct value){0, node->index},
			          wrapping_multiply(node->constant, factor));
		else
			vary(expansion, 1);
	}
	queue(expansion, &sum);
}

static void expand_all(struct expansion *expansion, struct value value)
{
	struct sum first = {0};
	*expansion->bases = (struct bases){0};
	expansion->sums.count = 0;
	add_value(expansion, &first, value, 1);
	queue(expansion, &first);
	for (size_t i = 0; i < expansion->sums.count; i++)
		expand(expansion, expansion->sums.items[i]);
}

void bases_of(struct traced_function *function, struct value value, uint32_t insn, struct bases *bases)
{
	const struct value_graph *graph = function->local->graph;
	if (is_source(graph, value.node) && !is_number(graph, value.node)) {
		*bases = (struct bases){{{value}}, 1};
		return;
	}
	struct expansion expansion = {function, graph, insn, false, bases};
	expand_all(&expansion, value);
	/* `target + (end - start)`, where the three are unrelated. */
	if (bases->is_incomplete) {
		expansion.differences_are_numbers = true;
		expand_all(&expansion, value);
	}
	VEC_FREE(&expansion.sums);
}

uint32_t carrier_of(const struct value_graph *graph, uint32_t id)
{
	for (unsigned depth = 0; depth < TERM_LIMIT && node_at(graph, id)->kind == KIND_SUM; depth++) {
		uint32_t pointer = pointer_of_sum(graph, node_at(graph, id));
		if (pointer == NODE_UNDEFINED || node_is_anchor(graph, pointer))
			break;
		id = pointer;
	}
	return id;
}

/* Whether `base` is loaded from the object that `holder` points into. */
static bool is_loaded_through(struct traced_function *function, const struct base *base, const struct base *holder)
{
	const struct value_graph *graph = function->local->graph;
	const struct node *node = node_at(graph, base->value.node);
	struct bases holders = {0};
	if (node->kind == KIND_LOAD)
		bases_of(function, node->operand, node->insn, &holders);
	VEC_EACH (each, &holders) {
		uint64_t distance = (uint64_t)wrapping_subtract(each->value.offset, holder->value.offset) + HEADER_SIZE;
		if (each->value.node == holder->value.node &&
		    (!node_is_anchor(graph, each->value.node) || distance <= 2 * HEADER_SIZE))
			return true;
	}
	return false;
}

bool base_is_next_step(struct traced_function *function, const struct bases *bases, const struct base *base)
{
	return bases->count > 1 && is_loaded_through(function, base, base);
}

bool base_is_sentinel(struct traced_function *function, const struct bases *bases, const struct base *base)
{
	if (node_at(function->local->graph, base->value.node)->kind == KIND_LOAD)
		return false;
	VEC_EACH (other, bases)
		if (other != base && is_loaded_through(function, other, base) &&
		    !base_is_next_step(function, bases, other))
			return true;
	return false;
}
