#include "typeflow/function.h"

#include "base/compare_text.h"
#include "typeflow/shared.h"
#include "typeflow/summaries.h"

/* A use types a pointer, and then what is stored through that one. Longer chains are weak evidence. */
enum { BACKWARD_ROUNDS = 2 };

/* A thunk, "_ZThn8_" and then its target's name, takes the target's parameters with `this` 8 bytes further on. */
static const struct prototype *prototype_behind_thunk(struct function *function)
{
	const char *name = function->cfg->symbol->name;
	char *rest;
	if (!starts_with(name, "_ZThn"))
		return NULL;
	long long adjustment = strtoll(name + strlen("_ZThn"), &rest, 10);
	AUTO_FREE char *target_name = *rest == '_' ? string_format("_Z%s", rest + 1) : NULL;
	const struct symbol *target = target_name ? image_symbol_named(function->cfg->image, target_name) : NULL;
	function->this_adjustment = adjustment;
	return target ? debuginfo_prototype_at(function->debuginfo, target->range.start) : NULL;
}

static const struct prototype *own_prototype(struct function *function)
{
	const struct prototype *prototype = debuginfo_prototype_at(function->debuginfo, function_entry(function));
	if (!prototype)
		prototype = prototype_behind_thunk(function);
	return prototype ? prototype
	                 : debuginfo_prototype_named(function->debuginfo, function_entry(function),
	                                             function->cfg->symbol->name);
}

void function_open(struct function *function, struct typeflow *typeflow, const struct cfg *cfg)
{
	*function = (struct function){.typeflow = typeflow, .cfg = cfg, .debuginfo = image_debuginfo(cfg->image)};
	if (function->debuginfo) {
		function->prototype = own_prototype(function);
		if (!typeflow->hides_variables)
			function->variables = debuginfo_read_variables(function->debuginfo, function_entry(function));
	}
	function->is_solved = frame_solve(&function->frame, &function->graph, cfg, function->variables);
	if (function->is_solved)
		values_link(&function->graph);
}

void function_close(struct function *function)
{
	if (function->variables)
		function_variables_free(function->variables);
	values_free(&function->graph);
	frame_free(&function->frame);
}

static void solution_start(struct solution *solution, struct function *function, const struct frame *frame,
                           size_t node_count)
{
	*solution = (struct solution){
		.function = function, .graph = &function->graph, .node_count = node_count, .clock = 1};
	solution->first_facts = memory_zeroed(node_count, sizeof(*solution->first_facts));
	solution->derived = memory_zeroed(node_count, sizeof(*solution->derived));
	frame_copy(&solution->frame, frame);
}

static void solution_settle(struct solution *solution)
{
	flow_forward(solution);
	for (unsigned round = 0; round < BACKWARD_ROUNDS && flow_backward(solution); round++)
		flow_forward(solution);
}

void solution_find(struct solution *solution, struct function *function)
{
	solution_start(solution, function, &function->frame, function->graph.nodes.count);
	seed_variables(solution);
	seed_parameters(solution);
	facts_drop_implied(solution);
	solution_settle(solution);
}

void solution_widen(struct solution *wide, const struct solution *local)
{
	solution_start(wide, local->function, &local->frame, local->node_count);
	wide->depth = DEPTH_WIDE;
	wide->reads_source = true;
	wide->clock = wide->looked_back_at = local->clock;
	VEC_EACH (fact, &local->facts)
		VEC_PUSH(&wide->facts, *fact);
	VEC_EACH (binding, &local->bindings)
		VEC_PUSH(&wide->bindings, *binding);
	memcpy(wide->first_facts, local->first_facts, local->node_count * sizeof(*local->first_facts));
	for (size_t i = 0; i < local->node_count; i++) {
		/* Without capacity, the views are shared until they change. */
		struct derived *derived = &wide->derived[i];
		*derived = local->derived[i];
		derived->capacity = 0;
		if (node_at(wide->graph, (uint32_t)i)->kind != KIND_MERGE &&
		    !(derived->count && view_is_informative(derived->items)))
			derived->derived_at = 0;
	}
	wide->unexplained = memory_zeroed(local->node_count, sizeof(*wide->unexplained));
	find_unexplained(wide);
	seed_from_callers(wide);
	solution_settle(wide);
}

void solution_free(struct solution *solution)
{
	arena_free(&solution->arena);
	VEC_FREE(&solution->facts);
	VEC_FREE(&solution->bindings);
	VEC_FREE(&solution->frame_stores);
	free(solution->first_facts);
	free(solution->derived);
	free(solution->unexplained);
	frame_free(&solution->frame);
	table_free(&solution->containers);
	table_free(&solution->readings);
}
