#include "typeflow/function.h"

#include "typeflow/shared.h"
#include "typeflow/summaries.h"

enum { BACKWARD_ROUNDS = 2 };

static const struct prototype *own_prototype(const struct function *function)
{
	const struct prototype *prototype = debuginfo_prototype_at(function->debuginfo, function_entry(function));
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

void solution_find(struct solution *solution, struct function *function, enum depth depth)
{
	size_t node_count = function->graph.nodes.count;
	*solution = (struct solution){
		.function = function, .graph = &function->graph, .depth = depth, .node_count = node_count};
	solution->first_facts = memory_zeroed(node_count, sizeof(*solution->first_facts));
	solution->derived = memory_zeroed(node_count, sizeof(*solution->derived));
	frame_copy(&solution->frame, &function->frame);
	seed_variables(solution);
	seed_parameters(solution);
	if (depth == DEPTH_WIDE)
		seed_from_callers(solution);
	flow_forward(solution);
	for (unsigned round = 0; round < BACKWARD_ROUNDS && flow_backward(solution); round++)
		flow_forward(solution);
}

void solution_free(struct solution *solution)
{
	arena_free(&solution->arena);
	VEC_FREE(&solution->facts);
	VEC_FREE(&solution->bindings);
	VEC_FREE(&solution->frame_stores);
	free(solution->first_facts);
	free(solution->derived);
	frame_free(&solution->frame);
	table_free(&solution->containers);
}
