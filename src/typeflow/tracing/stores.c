/* Pointers that pass through memory: into a temporary on the stack, and from an allocation into its holder. */
#include "typeflow/signature.h"
#include "typeflow/tracing/trail.h"

enum {
	SCAN_LIMIT = 1024,   /* Instructions. A temporary is filled shortly before it is used. */
	TEMPORARY_SIZE = 64, /* How far an object that nothing describes is taken to reach. */
};

struct scan {
	const struct solution *solution;
	struct value address;
	int64_t object_start;
	struct reaching_stores *stores;
};

enum effect { EFFECT_NONE, EFFECT_STORED, EFFECT_UNKNOWN };

static bool is_in_object(const struct scan *scan, struct value value)
{
	return value.node == scan->address.node && value.offset >= scan->object_start &&
	       value.offset <= scan->address.offset;
}

static bool points_to_constant(const struct argument *argument)
{
	return !argument->is_its_address && argument->type->kind == TYPE_POINTER &&
	       argument->type->target->kind == TYPE_QUALIFIED;
}

static bool may_change(const struct scan *scan, const struct call *call)
{
	const struct convention *convention = scan->solution->graph->cfg->convention;
	bool is_passed = is_in_object(scan, call->result_address);
	for (unsigned i = 0; i < convention->argument_count; i++)
		is_passed |= is_in_object(scan, call->arguments[i]);
	struct signature signature;
	if (!is_passed || !signature_of_call(scan->solution, call, &signature) ||
	    signature.result_place == RESULT_UNCLEAR)
		return is_passed;
	VEC_EACH (argument, &signature)
		if (is_in_object(scan, call_argument(convention, call, argument->reg)) && !points_to_constant(argument))
			return true;
	return false;
}

static enum effect note_store(const struct scan *scan, uint32_t insn)
{
	struct reaching_stores *stores = scan->stores;
	VEC_EACH (known, stores)
		if (known->insn == insn)
			return EFFECT_STORED;
	VEC_EACH (meeting, &scan->solution->graph->meetings) {
		if (meeting->insn == insn && meeting->kind == MEETING_STORE &&
		    value_equals(meeting->other, scan->address) && stores->count < REACHING_LIMIT) {
			stores->items[stores->count++] = *meeting;
			return EFFECT_STORED;
		}
	}
	return EFFECT_UNKNOWN;
}

static enum effect effect_of(const struct scan *scan, uint32_t index)
{
	const struct value_graph *graph = scan->solution->graph;
	const struct insn *insn = &graph->cfg->insns.items[index];
	for (uint32_t i = insn->first_access; i < insn->first_access + insn->access_count; i++) {
		const struct ir_access *access = &graph->cfg->accesses.items[i];
		int64_t distance = wrapping_subtract(scan->address.offset, graph->addresses[i].offset);
		if (access->writes && graph->addresses[i].node == scan->address.node && distance > -WORD &&
		    (distance < access->width || access->repeats))
			return note_store(scan, index);
	}
	const struct call *call =
		insn->flow == FLOW_CALL || insn->flow == FLOW_INDIRECT_CALL ? values_call_at(graph, index) : NULL;
	return call && may_change(scan, call) ? EFFECT_UNKNOWN : EFFECT_NONE;
}

bool stores_reaching(const struct solution *solution, struct value address, uint32_t insn,
                     struct reaching_stores *stores)
{
	const struct cfg *cfg = solution->graph->cfg;
	const struct frame_object *object = frame_find(&solution->frame, cfg, address, insn);
	struct scan scan = {solution, address,
	                    object ? object->key.offset : wrapping_subtract(address.offset, TEMPORARY_SIZE - WORD),
	                    stores};
	AUTO_FREE bool *is_queued = memory_zeroed(cfg->blocks.count, sizeof(bool));
	AUTO_VEC VEC(struct stretch {
		uint32_t block;
		uint32_t end;
	}) waiting = {0};
	VEC_PUSH(&waiting, (struct stretch){cfg->block_of_insn.items[insn], insn});
	stores->count = 0;
	for (size_t next = 0, scanned = 0; next < waiting.count; next++) {
		const struct block *block = &cfg->blocks.items[waiting.items[next].block];
		enum effect effect = EFFECT_NONE;
		for (uint32_t at = waiting.items[next].end; at > block->first_insn && !effect; scanned++)
			effect = effect_of(&scan, --at);
		if (effect == EFFECT_UNKNOWN || scanned > SCAN_LIMIT || (!effect && block == cfg->blocks.items))
			return false;
		for (uint32_t i = 0; !effect && i < block->predecessor_count; i++) {
			uint32_t from = cfg->edges.items[block->first_predecessor + i];
			const struct block *before = &cfg->blocks.items[from];
			if (!is_queued[from])
				VEC_PUSH(&waiting, (struct stretch){from, before->first_insn + before->insn_count});
			is_queued[from] = true;
		}
	}
	return stores->count;
}

static bool points_into(struct traced_function *function, struct value value, uint32_t insn,
                        const struct frame_key *array)
{
	struct bases bases;
	bases_of(function, value, insn, &bases);
	uint64_t before = bases.stride ? WORD : 0;
	VEC_EACH (base, &bases)
		if (base->value.node == array->node &&
		    (uint64_t)wrapping_subtract(base->value.offset, array->offset) + before < array->size + before)
			return true;
	return false;
}

bool stores_into_array(struct traced_function *function, struct value address, uint32_t insn,
                       struct reaching_stores *stores)
{
	const struct value_graph *graph = function->local->graph;
	const struct frame_object *array = frame_find(&function->local->frame, graph->cfg, address, insn);
	/* `items[count - 1]` starts before its array. */
	if (!array || array->key.type->kind != TYPE_ARRAY)
		array = frame_find(&function->local->frame, graph->cfg, value_plus(address, WORD), insn);
	if (!array || array->key.type->kind != TYPE_ARRAY || graph->cfg->insns.count > SCAN_LIMIT ||
	    type_resolve(array->key.type->target)->kind != TYPE_POINTER)
		return false;
	VEC_EACH (call, &graph->calls)
		for (unsigned i = 0; i < graph->cfg->convention->argument_count; i++)
			if (points_into(function, call->arguments[i], call->insn, &array->key))
				return false;
	stores->count = 0;
	VEC_EACH (meeting, &graph->meetings) {
		if (meeting->kind != MEETING_STORE ||
		    !points_into(function, meeting->other, meeting->insn, &array->key))
			continue;
		if (stores->count == REACHING_LIMIT)
			return false;
		stores->items[stores->count++] = *meeting;
	}
	return stores->count;
}

/* A container that is empty may allocate nothing, so what it keeps is the new object or NULL. */
static bool is_or_merges(const struct value_graph *graph, uint32_t id, uint32_t wanted)
{
	const struct node *node = node_at(graph, id);
	bool has_wanted = id == wanted, has_other = false;
	for (uint32_t i = 0; node->kind == KIND_MERGE && i < node->input_count; i++) {
		struct value input = graph->inputs.items[node->first_input + i].value;
		has_wanted |= value_equals(input, (struct value){0, wanted});
		has_other |= input.node != wanted && input.node != NODE_ZERO;
	}
	return id == wanted || (has_wanted && !has_other);
}

const struct meeting *store_keeping(const struct solution *solution, uint32_t node, uint32_t other_node)
{
	const struct value_graph *graph = solution->graph;
	const struct meeting *in_frame = NULL;
	VEC_EACH (meeting, &graph->meetings) {
		if (meeting->kind != MEETING_STORE ||
		    (!is_or_merges(graph, meeting->value.node, node) && meeting->value.node != other_node) ||
		    meeting->other.node == node || meeting->other.node == other_node)
			continue;
		if (!node_is_frame(graph, meeting->other.node))
			return meeting;
		if (!in_frame && values_slot_place(graph, meeting->other) == NO_INDEX)
			in_frame = meeting;
	}
	return in_frame;
}
