/* Answers from the function's own evidence, and looks wider only for the accesses that this leaves open. */
#include "typeflow/typeflow.h"

#include "base/memory_stream.h"
#include "source/sources.h"
#include "typeflow/shared.h"
#include "typeflow/summaries.h"
#include "typeflow/walks.h"

#include <inttypes.h>

struct function_types {
	struct function function;
	struct solution local, wide;
	VEC(uint32_t) goes_on_as; /* By node, once it is asked for. */
};

struct typeflow *typeflow_new(void)
{
	struct typeflow *typeflow = memory_zeroed(1, sizeof(*typeflow));
	pthread_mutex_init(&typeflow->lock, NULL);
	typeflow->sources = sources_new();
	return typeflow;
}

struct typeflow *typeflow_new_without_variables(void)
{
	struct typeflow *typeflow = typeflow_new();
	typeflow->hides_variables = true;
	return typeflow;
}

void typeflow_free(struct typeflow *typeflow)
{
	if (!typeflow)
		return;
	sources_free(typeflow->sources);
	interner_free(&typeflow->texts);
	arena_free(&typeflow->arena);
	table_free(&typeflow->summaries);
	table_free(&typeflow->embeddings);
	pthread_mutex_destroy(&typeflow->lock);
	free(typeflow);
}

const char *typeflow_keep_text(struct typeflow *typeflow, const char *text)
{
	HOLD_LOCK(&typeflow->lock);
	return text ? intern_string(&typeflow->texts, text) : NULL;
}

const struct field_step *typeflow_keep_steps(struct typeflow *typeflow, const struct field_path *path)
{
	HOLD_LOCK(&typeflow->lock);
	uint32_t id = intern_bytes(&typeflow->texts, path->steps, path->depth * sizeof(*path->steps));
	return interned_bytes(&typeflow->texts, id, NULL);
}

struct function_types *typeflow_follow_values(struct typeflow *typeflow, const struct cfg *cfg)
{
	struct function_types *types = memory_zeroed(1, sizeof(*types));
	function_open(&types->function, typeflow, cfg);
	return types;
}

struct function_types *typeflow_analyse(struct typeflow *typeflow, const struct cfg *cfg)
{
	struct function_types *types = typeflow_follow_values(typeflow, cfg);
	if (types->function.is_solved) {
		solution_find(&types->local, &types->function);
		summary_keep(&types->local);
		types->local.reads_source = true;
	}
	return types;
}

void function_types_free(struct function_types *types)
{
	if (!types)
		return;
	solution_free(&types->local);
	solution_free(&types->wide);
	function_close(&types->function);
	VEC_FREE(&types->goes_on_as);
	free(types);
}

static bool may_improve(const struct function_types *types, const struct attribution *answer, uint32_t insn)
{
	if (!types->function.debuginfo || answer->reason == REASON_NO_GLOBAL)
		return false;
	if (answer->kind != ATTRIBUTION_SCALAR)
		return answer->kind == ATTRIBUTION_UNKNOWN;
	/* A pointer to scalars may point into a caller's struct, or be bytes that are cast to one. */
	const struct function *function = &types->function;
	uint32_t access = function->cfg->insns.items[insn].first_access;
	return scalar_may_be_field(&types->local, function->graph.addresses[access], insn);
}

struct solution *function_types_solution(struct function_types *types, enum depth depth)
{
	if (!types->function.is_solved)
		return NULL;
	if (depth == DEPTH_WIDE && !types->wide.function)
		solution_widen(&types->wide, &types->local);
	return depth == DEPTH_WIDE ? &types->wide : &types->local;
}

static struct solution *best_solution(struct function_types *types, uint32_t insn, struct attribution *answer)
{
	*answer = solution_answer(&types->local, insn);
	if (!may_improve(types, answer, insn))
		return &types->local;
	struct attribution wider = solution_answer(function_types_solution(types, DEPTH_WIDE), insn);
	if (!wider.type || (answer->type && wider.kind != ATTRIBUTION_FIELD))
		return &types->local;
	*answer = wider;
	return &types->wide;
}

/* Returns the solution that gave the answer, or NULL where none was needed. */
static struct solution *answer_access(struct function_types *types, uint32_t index, struct attribution *answer)
{
	const struct cfg *cfg = types->function.cfg;
	const struct insn *insn = &cfg->insns.items[index];
	struct solution *solution = NULL;
	*answer = attribution_without_type(insn->is_system_call ? ATTRIBUTION_SYSTEM_CALL : ATTRIBUTION_NO_ACCESS);
	if (!insn->access_count)
		return NULL;
	const struct ir_access *access = &cfg->accesses.items[insn->first_access];
	if (access->role == ACCESS_STACK)
		*answer = attribution_without_type(ATTRIBUTION_STACK_OPERATION);
	else if (!types->function.is_solved)
		*answer = attribution_unknown(REASON_TOO_LARGE);
	else
		solution = best_solution(types, index, answer);
	answer->width = access->width;
	answer->reads = access->reads;
	answer->writes = access->writes;
	answer->is_atomic = access->is_atomic;
	return solution;
}

struct attribution function_types_at(struct function_types *types, uint32_t insn)
{
	struct attribution answer;
	answer_access(types, insn, &answer);
	return answer;
}

uint32_t function_types_lasting_pointer(struct function_types *types, uint32_t pointer)
{
	const struct value_graph *graph = &types->function.graph;
	if (!types->goes_on_as.count) {
		types->goes_on_as.items = lasting_pointers(types, graph);
		types->goes_on_as.count = graph->nodes.count;
	}
	return pointer < types->goes_on_as.count ? types->goes_on_as.items[pointer] : pointer;
}

bool function_types_is_foreseeable(struct function_types *types, uint32_t index)
{
	const struct cfg *cfg = types->function.cfg;
	const struct insn *insn = &cfg->insns.items[index];
	if (!types->function.is_solved || !insn->access_count)
		return false;
	uint32_t load =
		ordered_load_behind(&types->function.graph, types->function.graph.addresses[insn->first_access].node,
	                            cfg->blocks.items[cfg->block_of_insn.items[index]].loop);
	/* A node's own links are few, and a search leaves them for the next node's. */
	return load != NO_INDEX &&
	       !type_same(function_types_at(types, load).type, function_types_at(types, index).type);
}

/* Whether the node may take its views, with their `base`, from one that is marked. */
static bool inherits_from(const struct value_graph *graph, const struct node *node, const bool *is_marked)
{
	bool has_operand = (node->kind >= KIND_SUM && node->kind <= KIND_NUMBER) || node->keeps_registers;
	bool inherits =
		(has_operand && is_marked[node->operand.node]) || (node->kind == KIND_SUM && is_marked[node->index]);
	for (uint32_t i = 0; node->kind == KIND_MERGE && i < node->input_count; i++)
		inherits |= is_marked[graph->inputs.items[node->first_input + i].value.node];
	return inherits;
}

/* Objects in the frame and the image have no pointer, nor have those behind the GOT or a table of per-CPU bases. */
static bool may_lack_pointer(const struct value_graph *graph, uint32_t id)
{
	const struct node *node = node_at(graph, id);
	uint32_t place = node->kind == KIND_LOAD ? node->operand.node : id;
	return place < FIXED_NODE_COUNT || node_is_anchor(graph, place) ||
	       (place != id && node_at(graph, place)->kind == KIND_SUM);
}

bool *function_types_may_use(struct function_types *types, const uint32_t *pointers, size_t count)
{
	const struct value_graph *graph = &types->function.graph;
	const struct cfg *cfg = types->function.cfg;
	bool *may_use = memory_zeroed(cfg->insns.count, sizeof(*may_use)), has_none = false;
	if (!types->function.is_solved || !count)
		return may_use;
	AUTO_FREE bool *is_wanted = memory_zeroed(graph->nodes.count, sizeof(*is_wanted));
	AUTO_FREE bool *is_marked = memory_zeroed(graph->nodes.count, sizeof(*is_marked));
	for (size_t i = 0; i < count; i++) {
		has_none |= pointers[i] < FIXED_NODE_COUNT || pointers[i] >= graph->nodes.count;
		if (pointers[i] < graph->nodes.count)
			is_wanted[pointers[i]] = true;
	}
	for (uint32_t id = 0; id < graph->nodes.count; id++) {
		const struct node *node = node_at(graph, id);
		bool is_reloaded = node->kind == KIND_LOAD && node_is_frame(graph, node->operand.node);
		is_marked[id] = is_reloaded || (has_none && may_lack_pointer(graph, id)) ||
		                is_wanted[function_types_lasting_pointer(types, id)];
	}
	for (bool has_grown = true; has_grown;) {
		has_grown = false;
		VEC_EACH (id, &graph->order)
			if (!is_marked[*id] && inherits_from(graph, node_at(graph, *id), is_marked))
				has_grown = is_marked[*id] = true;
	}
	for (size_t i = 0; i < cfg->insns.count; i++)
		may_use[i] = cfg->insns.items[i].access_count &&
		             is_marked[graph->addresses[cfg->insns.items[i].first_access].node];
	return may_use;
}

bool function_types_argument_at(struct function_types *types, uint32_t index, struct argument_access *found)
{
	const struct cfg *cfg = types->function.cfg;
	const struct insn *insn = &cfg->insns.items[index];
	if (!types->function.is_solved || !insn->access_count)
		return false;
	struct value address = types->function.graph.addresses[insn->first_access];
	const struct node *node = node_at(&types->function.graph, address.node);
	for (uint8_t i = 0; node->kind == KIND_ENTRY && i < cfg->convention->argument_count; i++) {
		if (node->place == cfg->convention->argument_registers[i]) {
			*found = (struct argument_access){cfg->accesses.items[insn->first_access], address.offset, i};
			return true;
		}
	}
	return false;
}

struct attribution function_types_in_callee(struct function_types *types, uint32_t insn,
                                            const struct argument_access *made)
{
	const struct call *call = types->function.is_solved ? values_call_at(&types->function.graph, insn) : NULL;
	if (!call)
		return attribution_unknown(REASON_NONE);
	struct value address = value_plus(call->arguments[made->argument], made->offset);
	struct attribution answer = solution_answer_for(&types->local, address, insn, &made->access);
	answer.width = made->access.width;
	answer.reads = made->access.reads;
	answer.writes = made->access.writes;
	return answer;
}

char *function_types_explain(struct function_types *types, uint32_t insn)
{
	struct memory_stream written;
	FILE *out = memory_stream_open(&written);
	struct attribution answer;
	struct solution *solution = answer_access(types, insn, &answer);
	if (solution && (answer.type || answer.kind == ATTRIBUTION_UNKNOWN))
		solution_explain(solution, insn, out);
	if (answer.kind == ATTRIBUTION_FIELD)
		fprintf(out, "so it is %s +%#" PRIx64 " (%s)\n", answer.name, answer.offset, answer.field);
	else if (answer.kind == ATTRIBUTION_UNKNOWN)
		fprintf(out, "unknown, because %s\n", unknown_reason_text(answer.reason));
	else if (answer.kind == ATTRIBUTION_NO_FIELD)
		fprintf(out, "so it is %s +? (%s)\n", answer.name, answer.field ?: "no field");
	else
		fprintf(out, "so it is %s\n", answer.name);
	return memory_stream_close(&written);
}
