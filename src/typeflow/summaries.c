#include "typeflow/summaries.h"

#include "code/callers.h"
#include "typeflow/shared.h"
#include "typeflow/signature.h"

/* Each caller costs an analysis, and a function with more is seldom passed one type by all. */
enum { CALLER_LIMIT = 12 };

/* What a pointer is known to point into; `type` is NULL where none is. */
struct pointee {
	const struct type *type;
	int32_t offset;
	uint32_t stride;
};

struct passed {
	link_addr site;
	struct pointee pointee;
	uint8_t argument;
	bool is_null;
};

struct summary {
	struct pointee parameters[ARGUMENT_REGISTER_LIMIT], result;
	struct {
		const struct passed *items;
		size_t count;
	} passed; /* By rising site. */
};

struct known_summary {
	const struct symbol *symbol;
	const struct summary *summary;
};

static struct pointee pointee_of(const struct view *view)
{
	if (!view || view->offset != (int32_t)view->offset)
		return (struct pointee){0};
	return (struct pointee){view->type, (int32_t)view->offset, view->stride};
}

static struct view view_of_pointee(struct pointee pointee, enum evidence evidence)
{
	struct view view = view_of_type(pointee.type, evidence);
	view.offset = pointee.offset;
	view.stride = pointee.stride;
	return view;
}

/* The outermost record that a value points into, unless the evidence gives unrelated ones; else a scalar. */
static struct pointee sole_pointee(const struct solution *solution, struct value value, uint32_t insn,
                                   enum trust at_least)
{
	struct views views;
	struct attribution miss;
	const struct view *best = NULL, *scalar = NULL;
	views_of(solution, value, insn, &views);
	VEC_EACH (view, &views) {
		if (view->space != SPACE_TYPED)
			view_find_object(solution, view, insn, &miss);
		if (!view->type || !view_is_informative(view) || view->trust > at_least)
			continue;
		if (!view_is_record(view)) {
			scalar = view;
			continue;
		}
		if (!best || view_contains(view, best))
			best = view;
		else if (!view_contains(best, view) && !type_same(best->type, view->type))
			return (struct pointee){0};
	}
	return pointee_of(best ? best : scalar);
}

/* What a callee does in one of its branches says something only of a parameter that has no type at all. */
static struct pointee parameter_pointee(const struct solution *solution, uint8_t reg)
{
	struct value value = {0, FIXED_NODE_COUNT + reg};
	uint32_t entry = solution->graph->cfg->blocks.items[0].first_insn;
	struct pointee sure = sole_pointee(solution, value, entry, TRUST_SURE);
	return sure.type ? sure : sole_pointee(solution, value, entry, TRUST_LIKELY);
}

static struct pointee result_pointee(const struct solution *solution)
{
	struct pointee all = {0};
	VEC_EACH (meeting, &solution->graph->meetings) {
		if (meeting->kind != MEETING_RETURN || meeting->value.node == NODE_ZERO)
			continue;
		struct pointee one = sole_pointee(solution, meeting->value, meeting->insn, TRUST_SURE);
		if (!one.type || (all.type && (!type_same(all.type, one.type) || all.offset != one.offset ||
		                               all.stride != one.stride)))
			return (struct pointee){0};
		all = one;
	}
	return all;
}

static const struct summary *keep_summary(struct typeflow *typeflow, const struct symbol *symbol,
                                          struct summary summary)
{
	HOLD_LOCK(&typeflow->lock);
	if (!typeflow->summaries.entry_size)
		typeflow->summaries = TABLE_OF(struct known_summary, symbol);
	struct known_summary *known = table_add(&typeflow->summaries, &symbol, NULL);
	if (!known->summary) {
		summary.passed.items =
			arena_copy(&typeflow->arena, summary.passed.items, summary.passed.count, sizeof(struct passed));
		known->summary = arena_copy(&typeflow->arena, &summary, 1, sizeof(summary));
	}
	return known->summary;
}

const struct summary *summary_keep(const struct solution *solution)
{
	const struct cfg *cfg = solution->graph->cfg;
	struct summary summary = {.result = result_pointee(solution)};
	AUTO_VEC VEC(struct passed) passed = {0};
	for (uint8_t i = 0; i < cfg->convention->argument_count; i++)
		summary.parameters[i] = parameter_pointee(solution, cfg->convention->argument_registers[i]);
	VEC_EACH (call, &solution->graph->calls) {
		for (uint8_t i = 0; i < cfg->convention->argument_count; i++) {
			struct passed one = {cfg->insns.items[call->insn].address,
			                     sole_pointee(solution, call->arguments[i], call->insn, TRUST_LIKELY), i,
			                     value_equals(call->arguments[i], (struct value){0, NODE_ZERO})};
			if (one.pointee.type || one.is_null)
				VEC_PUSH(&passed, one);
		}
	}
	summary.passed.items = passed.items;
	summary.passed.count = passed.count;
	return keep_summary(solution->function->typeflow, cfg->symbol, summary);
}

static const struct summary *known_summary(struct typeflow *typeflow, const struct symbol *symbol)
{
	HOLD_LOCK(&typeflow->lock);
	const struct known_summary *known = table_find(&typeflow->summaries, &symbol);
	return known ? known->summary : NULL;
}

static const struct summary *summary_of(const struct function *asker, const struct symbol *symbol)
{
	const struct summary *summary = known_summary(asker->typeflow, symbol);
	if (summary)
		return summary;
	struct cfg *cfg = strchr(symbol->name, '@') ? NULL : cfg_build(asker->cfg->image, symbol);
	if (cfg) {
		struct function function;
		struct solution solution;
		function_open(&function, asker->typeflow, cfg);
		if (function.is_solved) {
			solution_find(&solution, &function);
			summary = summary_keep(&solution);
			solution_free(&solution);
		}
		function_close(&function);
		cfg_free(cfg);
	}
	return summary ? summary : keep_summary(asker->typeflow, symbol, (struct summary){0});
}

void summary_add_result(const struct solution *solution, const struct call *call, struct views *views)
{
	const struct symbol *callee = callee_of(solution, call);
	struct pointee result = callee ? summary_of(solution->function, callee)->result : (struct pointee){0};
	if (!result.type)
		return;
	struct view view = view_of_pointee(result, EVIDENCE_RETURNED);
	view.trust = TRUST_LIKELY;
	views_add(views, &view);
}

static bool is_explained(const struct solution *solution, struct value address, uint32_t insn,
                         const struct ir_access *access)
{
	struct views views;
	views_of(solution, address, insn, &views);
	VEC_EACH (view, &views) {
		if (view->space != SPACE_TYPED || (view_is_record(view) && view_place(view, access).fit))
			return true;
	}
	return false;
}

static bool is_declared_pointer(const struct solution *solution, uint32_t node, uint32_t insn)
{
	struct views views;
	views_of(solution, (struct value){0, node}, insn, &views);
	VEC_EACH (view, &views) {
		if (view_is_informative(view))
			return true;
	}
	return false;
}

static void blame_origins(struct solution *solution, uint32_t id)
{
	const struct node *node = node_at(solution->graph, id);
	if (node->kind == KIND_SUM) {
		solution->unexplained[node->operand.node] = true;
		solution->unexplained[node->index] |= node->constant == 1;
	}
	for (uint32_t i = 0; i < node->input_count; i++)
		solution->unexplained[solution->graph->inputs.items[node->first_input + i].value.node] = true;
}

void find_unexplained(struct solution *solution)
{
	const struct value_graph *graph = solution->graph;
	VEC_EACH (id, &graph->order) {
		for (uint32_t i = node_at(graph, *id)->first_use; i != NO_INDEX && !solution->unexplained[*id];
		     i = graph->uses.items[i].next) {
			const struct use *use = &graph->uses.items[i];
			solution->unexplained[*id] = !is_explained(solution, (struct value){use->offset, *id},
			                                           use->insn, &graph->cfg->accesses.items[use->access]);
		}
	}
	for (size_t i = graph->order.count; i-- > 0;) {
		if (solution->unexplained[graph->order.items[i]])
			blame_origins(solution, graph->order.items[i]);
	}
}

void summary_add_parameter(const struct solution *solution, const struct call *call, uint8_t reg, struct value value,
                           struct views *views)
{
	const struct convention *convention = solution->graph->cfg->convention;
	const struct symbol *callee = callee_of(solution, call);
	bool is_scalar = view_is_informative(views->items) && !view_is_record(views->items);
	if (!callee || is_scalar || value.node < FIXED_NODE_COUNT || !solution->unexplained[value.node])
		return;
	const struct summary *summary = summary_of(solution->function, callee);
	for (unsigned i = 0; i < convention->argument_count; i++) {
		if (convention->argument_registers[i] != reg || !summary->parameters[i].type)
			continue;
		struct view view = view_of_pointee(summary->parameters[i], EVIDENCE_LATER_USE);
		views_add(views, &view);
	}
}

static const struct passed *passed_at(const struct summary *summary, link_addr site, unsigned argument)
{
	const struct passed *passed = VEC_FLOOR(&summary->passed, site, site.value);
	for (; passed && passed->site.value == site.value;
	     passed = passed > summary->passed.items ? passed - 1 : NULL) {
		if (passed->argument == argument)
			return passed;
	}
	return NULL;
}

static void seed_argument(struct solution *solution, struct call_sites sites, unsigned argument, bool is_declared)
{
	const struct cfg *cfg = solution->graph->cfg;
	struct view agreed = {0};
	VEC_EACH (site, &sites) {
		const struct symbol *caller = image_function_symbol(cfg->image, site->from);
		caller = caller ? cfg_function_of(cfg->image, caller) : NULL;
		if (!caller || caller == cfg->symbol)
			continue;
		const struct passed *passed = passed_at(summary_of(solution->function, caller), site->from, argument);
		if (!passed)
			return;
		if (passed->is_null)
			continue;
		struct view view = view_of_pointee(passed->pointee, EVIDENCE_CALLER), before = agreed;
		view.name = caller->name;
		view.source = NO_INDEX;
		if (!before.type)
			agreed = view;
		else if (!view_join(&before, &view, &agreed))
			return;
		agreed.source = 0;
	}
	uint32_t entry = cfg->blocks.items[0].first_insn;
	agreed.trust = TRUST_LIKELY;
	if (agreed.type && (view_is_record(&agreed) || !is_declared))
		fact_add(solution, (struct value){0, FIXED_NODE_COUNT + cfg->convention->argument_registers[argument]},
		         agreed, entry, entry);
}

void seed_from_callers(struct solution *solution)
{
	const struct cfg *cfg = solution->graph->cfg;
	for (unsigned i = 0; i < cfg->convention->argument_count; i++) {
		uint32_t node = FIXED_NODE_COUNT + cfg->convention->argument_registers[i];
		if (!solution->unexplained[node])
			continue;
		struct call_sites sites = image_callers(cfg->image, cfg->symbol);
		if (sites.count <= CALLER_LIMIT)
			seed_argument(solution, sites, i,
			              is_declared_pointer(solution, node, cfg->blocks.items[0].first_insn));
	}
}
