/* Surveys how a function uses its frame, with registers alone followed, and chooses the words to follow as slots. */
#include "typeflow/frame.h"

/* An empty list or tree points to its own header, which no variable need describe. The links are its first words. */
enum { SELF_LINK_REACH = 3 * WORD };

struct tally {
	struct tally_key {
		int64_t offset;
		uint32_t node, reg;
	} key;
	uint32_t count;
};

struct survey {
	struct frame *frame;
	struct value_graph *graph;
	struct table bases; /* How often each register holds each frame address while it addresses the frame. */
	struct table loads; /* How often each frame word is loaded. */
};

static void count(struct table *table, struct value value, uint32_t reg)
{
	((struct tally *)table_add(table, &(struct tally_key){value.offset, value.node, reg}, NULL))->count++;
}

static void note_escape(struct survey *survey, struct value value)
{
	if (node_is_frame(survey->graph, value.node))
		VEC_PUSH(&survey->frame->escapes, value);
}

static bool is_canary(const struct value_graph *graph, struct value value)
{
	const struct node *node = node_at(graph, value.node);
	return node->kind == KIND_LOAD && node->operand.offset == X86_CANARY_OFFSET &&
	       (node->operand.node == NODE_THREAD || node->operand.node == NODE_PER_CPU);
}

static void survey_op(struct survey *survey, uint32_t index, const struct ir_op *op, const struct value *state)
{
	struct value_graph *graph = survey->graph;
	const struct insn *insn = &graph->cfg->insns.items[index];
	bool moves_stack =
		op->target == graph->cfg->isa->stack_pointer ||
		(insn->access_count &&
	         graph->cfg->accesses.items[insn->first_access + insn->access_count - 1].role == ACCESS_STACK);
	bool uses_frame = op->sum.base != IR_NO_REGISTER && node_is_frame(graph, state[op->sum.base].node);
	if (op->opcode == IR_STORE && op->target != IR_NO_REGISTER && op->target != graph->cfg->isa->frame_pointer)
		note_escape(survey, state[op->target]);
	if (!uses_frame || op->opcode == IR_CLOBBER)
		return;
	if (!moves_stack)
		count(&survey->bases, state[op->sum.base], op->sum.base);
	struct value address = value_plus(state[op->sum.base], op->sum.constant);
	struct value stored =
		op->opcode == IR_STORE && op->target != IR_NO_REGISTER ? state[op->target] : (struct value){0};
	if (stored.node == address.node && !moves_stack &&
	    (uint64_t)wrapping_subtract(address.offset, stored.offset) <= SELF_LINK_REACH)
		VEC_PUSH(&survey->frame->self_links, address);
	if (op->sum.index != IR_NO_REGISTER && op->opcode != IR_COMPARE && !moves_stack)
		note_escape(survey, address);
	else if (op->opcode == IR_LOAD && op->width == WORD && op->target != IR_NO_REGISTER &&
	         graph->cfg->accesses.items[insn->first_access].role == ACCESS_EXPLICIT)
		count(&survey->loads, address, 0);
	else if (op->opcode == IR_STORE && op->target != IR_NO_REGISTER && is_canary(graph, state[op->target]))
		VEC_PUSH(&survey->frame->canaries, address);
}

static void survey_insn(void *context, uint32_t index, const struct value *before)
{
	struct survey *survey = context;
	const struct cfg *cfg = survey->graph->cfg;
	const struct insn *insn = &cfg->insns.items[index];
	struct value state[IR_REGISTER_LIMIT];
	if (insn->flow == FLOW_CALL || insn->flow == FLOW_INDIRECT_CALL) {
		for (unsigned i = 0; i < cfg->convention->argument_count; i++)
			note_escape(survey, before[cfg->convention->argument_registers[i]]);
		note_escape(survey, before[cfg->convention->result_address_register]);
	}
	if (insn->op_count == 1) {
		survey_op(survey, index, &cfg->ops.items[insn->first_op], before);
		return;
	}
	memcpy(state, before, sizeof(state));
	for (uint32_t op = insn->first_op; op < insn->first_op + insn->op_count; op++) {
		survey_op(survey, index, &cfg->ops.items[op], state);
		values_step(survey->graph, index, op, state);
	}
}

/* A location that is claimed for a whole scope means the register as it is once the frame is set up. */
static bool settled_base(const struct survey *survey, uint32_t reg, struct value *base)
{
	uint32_t most = 0;
	for (size_t i = 0; i < survey->bases.count; i++) {
		const struct tally *tally = table_at(&survey->bases, i);
		if (tally->key.reg == reg && tally->count >= most) {
			most = tally->count;
			*base = (struct value){tally->key.offset, tally->key.node};
		}
	}
	return most > 0;
}

static void add_declared(const struct survey *survey, const struct function_variables *variables)
{
	VEC_EACH (location, &variables->locations) {
		struct value base = {0, NODE_CFA};
		uint32_t first, last;
		if (location->is_value || location->loads || location->piece_offset > UINT16_MAX ||
		    (location->base != LOCATION_CFA && (location->base != LOCATION_REGISTER || !location->is_single ||
		                                        !settled_base(survey, location->reg, &base))) ||
		    !insns_in_range(survey->graph->cfg, location->range, &first, &last))
			continue;
		struct frame_key key = frame_key_of(variables, location, value_plus(base, location->offset));
		frame_add(survey->frame, &key, (uint32_t)(location - variables->locations.items), first, last);
	}
}

struct frame_key frame_key_of(const struct function_variables *variables, const struct location *location,
                              struct value address)
{
	const struct variable *variable = &variables->variables.items[location->variable];
	const struct type *type = type_resolve(variable->type);
	bool is_whole_aggregate = !location->piece_size && (type_is_record(type) || type->kind == TYPE_ARRAY);
	bool is_variable_array = type->kind == TYPE_ARRAY && address.node != NODE_CFA;
	return (struct frame_key){.offset = address.offset,
	                          .size = location->piece_size ? location->piece_size
	                                  : type->size         ? type->size
	                                  : is_variable_array  ? UINT32_MAX
	                                                       : 1,
	                          .type = type,
	                          .name = variable->name,
	                          .node = address.node,
	                          .piece_offset = (uint16_t)location->piece_offset,
	                          .evidence =
	                                  location->is_single || is_whole_aggregate ? FRAME_DECLARED : FRAME_SPILLED};
}

bool frame_word_may_change(const struct frame *frame, struct value word)
{
	if (frame_has(frame->escapes.items, frame->escapes.count, word) ||
	    frame_has(frame->self_links.items, frame->self_links.count, word))
		return true;
	for (size_t i = 0; i < frame->objects.count; i++) {
		const struct frame_key *object = &((struct frame_object *)table_at(&frame->objects, i))->key;
		if (object->node != word.node ||
		    (uint64_t)wrapping_subtract(word.offset, object->offset) >= object->size)
			continue;
		VEC_EACH (escape, &frame->escapes) {
			if (escape->node == word.node &&
			    (uint64_t)wrapping_subtract(escape->offset, object->offset) < object->size)
				return true;
		}
	}
	return false;
}

static int by_falling_count(const void *left, const void *right)
{
	const struct tally *a = left, *b = right;
	if (a->count != b->count)
		return COMPARE(b->count, a->count);
	return a->key.node != b->key.node ? COMPARE(a->key.node, b->key.node) : COMPARE(a->key.offset, b->key.offset);
}

static size_t choose_slots(struct survey *survey, struct value *slots)
{
	size_t chosen = 0;
	if (survey->loads.count)
		qsort(survey->loads.entries, survey->loads.count, sizeof(struct tally), by_falling_count);
	for (size_t i = 0; i < survey->loads.count && chosen < SLOT_LIMIT; i++) {
		const struct tally *tally = table_at(&survey->loads, i);
		struct value word = {tally->key.offset, tally->key.node};
		if (!frame_word_may_change(survey->frame, word))
			slots[chosen++] = word;
	}
	return frame_sort(slots, chosen);
}

bool frame_solve(struct frame *frame, struct value_graph *graph, const struct cfg *cfg,
                 const struct function_variables *variables)
{
	if (!values_solve(graph, cfg, NULL, 0))
		return false;
	struct survey survey = {frame, graph, TABLE_OF(struct tally, key), TABLE_OF(struct tally, key)};
	values_walk(graph, survey_insn, &survey);
	frame->escapes.count = frame_sort(frame->escapes.items, frame->escapes.count);
	frame->canaries.count = frame_sort(frame->canaries.items, frame->canaries.count);
	frame->self_links.count = frame_sort(frame->self_links.items, frame->self_links.count);
	if (variables)
		add_declared(&survey, variables);
	struct value slots[SLOT_LIMIT];
	size_t slot_count = choose_slots(&survey, slots);
	table_free(&survey.bases);
	table_free(&survey.loads);
	return slot_count == 0 || values_solve(graph, cfg, slots, slot_count);
}
