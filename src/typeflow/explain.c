/* Tells how an answer was reached, from the access back to the variable that it started with. */
#include "typeflow/function.h"

#include <inttypes.h>
#include <stdio.h>

/* Loads that are told of: a screenful, and an end to a loop that walks a list. */
enum { STEP_LIMIT = 8 };

struct story {
	struct solution *solution;
	const struct cfg *cfg;
	FILE *out;
};

static uint64_t address_of(const struct story *story, uint32_t insn)
{
	return story->cfg->insns.items[insn].address.value;
}

static void tell_offset(const struct story *story, int64_t offset)
{
	fprintf(story->out, "%c%#" PRIx64, offset < 0 ? '-' : '+', offset < 0 ? -(uint64_t)offset : (uint64_t)offset);
}

static void tell_view(const struct story *story, const struct view *view)
{
	fprintf(story->out, "%s ", type_name(view->type));
	tell_offset(story, view->offset);
	if (view->stride)
		fprintf(story->out, " plus a multiple of %" PRIu32, view->stride);
}

static void tell_location(const struct story *story, const struct location *location)
{
	static const char *const prefixes[] = {[LOCATION_REGISTER] = "",
	                                       [LOCATION_CFA] = "CFA",
	                                       [LOCATION_ENTRY_REGISTER] = "the entry value of ",
	                                       [LOCATION_ABSOLUTE] = ""};
	bool has_register = location->base == LOCATION_REGISTER || location->base == LOCATION_ENTRY_REGISTER;
	fprintf(story->out, "%s %s%s%s", location->is_value ? "in" : "at", location->loads ? "the word at " : "",
	        prefixes[location->base], has_register ? story->cfg->isa->register_name(location->reg) : "");
	if (location->offset)
		tell_offset(story, location->offset);
	if (location->piece_size)
		fprintf(story->out, " (bytes %" PRIu32 " to %" PRIu32 " of it)", location->piece_offset,
		        location->piece_offset + location->piece_size - 1);
	fprintf(story->out, " for %#" PRIx64 "..%#" PRIx64, location->range.start.value, location->range.end.value);
}

static void tell_variable(const struct story *story, uint32_t index)
{
	const struct function_variables *variables = story->solution->function->variables;
	const struct location *location = &variables->locations.items[index];
	const struct variable *variable = &variables->variables.items[location->variable];
	const struct scope *scope = &variables->scopes.items[variable->scope];
	bool is_in_block = !scope->name;
	while (!scope->name && scope->parent != NO_SCOPE)
		scope = &variables->scopes.items[scope->parent];
	fprintf(story->out, "%s '%s' (%s) of %s%s%s is ", variable->is_parameter ? "parameter" : "variable",
	        variable->name, type_name(variable->type), is_in_block ? "a block of " : "",
	        scope->parent == NO_SCOPE ? "" : "inlined ", scope->name ? scope->name : story->cfg->symbol->name);
	tell_location(story, location);
	fputc('\n', story->out);
}

static void tell_access(const struct story *story, struct value address, uint32_t insn, const struct ir_access *access,
                        unsigned steps);

static void tell_load(const struct story *story, uint32_t id, unsigned steps)
{
	const struct node *load = node_at(story->solution->graph, id);
	if (load->kind != KIND_LOAD)
		return;
	tell_access(story, load->operand, load->insn, &(struct ir_access){.width = load->width, .reads = true},
	            steps + 1);
}

static void tell_evidence(const struct story *story, const struct view *view, unsigned steps)
{
	const char *name = view->name ? view->name : "(unnamed)";
	uint64_t at = address_of(story, view->insn);
	if (view->evidence == EVIDENCE_LOADED && view->source < story->solution->node_count) {
		tell_load(story, view->source, steps);
		fprintf(story->out, "%#" PRIx64 ": loads a pointer to %s from there\n", at, type_name(view->type));
		return;
	}
	if (view->location != NO_INDEX)
		tell_variable(story, view->location);
	if (view->evidence == EVIDENCE_GLOBAL)
		fprintf(story->out, "global '%s' lies at the address\n", name);
	else if (view->evidence == EVIDENCE_STACK_VARIABLE && view->location == NO_INDEX)
		fprintf(story->out, "the frame address is used as a pointer to %s\n", type_name(view->type));
	else if (view->evidence == EVIDENCE_PARAMETER)
		fprintf(story->out, "the prototype passes parameter '%s' in that register\n", name);
	else if (view->evidence == EVIDENCE_RETURNED)
		fprintf(story->out, "%#" PRIx64 ": the call to %s returns a pointer to %s\n", at, name,
		        type_name(view->type));
	else if (view->evidence == EVIDENCE_LATER_USE)
		fprintf(story->out, "%#" PRIx64 ": the value is used as a pointer to %s\n", at, type_name(view->type));
	else if (view->evidence == EVIDENCE_CALLER)
		fprintf(story->out, "every direct caller, such as %s, passes a pointer into %s\n", name,
		        type_name(view->type));
	else if (view->evidence == EVIDENCE_SOURCE)
		fprintf(story->out,
		        "%#" PRIx64 ": its source line names a member of %s, at this offset and of this size\n", at,
		        type_name(view->type));
	else if (view->evidence == EVIDENCE_CONTAINER)
		fprintf(story->out,
		        "the declared type does not hold the accesses; of the records that it could be, they and the "
		        "source around them single out %s\n",
		        type_name(view->type));
}

static void tell_origin(const struct story *story, uint32_t id, unsigned steps)
{
	const struct value_graph *graph = story->solution->graph;
	const struct node *node = node_at(graph, id);
	if (node->kind == KIND_SUM && steps < STEP_LIMIT) {
		tell_origin(story, node->operand.node, steps + 1);
	} else if (node->kind == KIND_LOAD) {
		tell_load(story, id, steps);
		fprintf(story->out, "%#" PRIx64 ": loads the pointer from there\n", address_of(story, node->insn));
	} else if (node->kind == KIND_ENTRY) {
		fprintf(story->out, "the pointer is %s at the function's entry\n",
		        story->cfg->isa->register_name(node->place));
	} else if (node->kind == KIND_MERGE && story->cfg->blocks.items[node->block].insn_count) {
		uint32_t at = node->insn != NO_INDEX ? node->insn : story->cfg->blocks.items[node->block].first_insn;
		fprintf(story->out, "%#" PRIx64 ": the pointer is one of %" PRIu32 " values\n", address_of(story, at),
		        node->input_count);
	} else if (node->insn != NO_INDEX) {
		fprintf(story->out, "%#" PRIx64 ": the pointer is %s\n", address_of(story, node->insn),
		        node->kind == KIND_RESULT ? "the result of a call" : "computed");
	}
}

static void tell_rejected(const struct story *story, struct value address, uint32_t insn, const struct view *chosen)
{
	struct views views;
	views_of(story->solution, address, insn, &views);
	VEC_EACH (view, &views) {
		if (!view->type || (chosen && !view_is_record(view)))
			continue;
		if (view->location != NO_INDEX)
			tell_variable(story, view->location);
		fprintf(story->out, "%#" PRIx64 ": it is not taken for ", address_of(story, insn));
		tell_view(story, view);
		fprintf(story->out, " (%s)\n", evidence_key(view->evidence));
	}
}

static void tell_access(const struct story *story, struct value address, uint32_t insn, const struct ir_access *access,
                        unsigned steps)
{
	static const char *const doubts[] = {[TRUST_LIVE] = "",
	                                     [TRUST_SURE] = "",
	                                     [TRUST_LIKELY] = ", by evidence that is not on every path to here",
	                                     [TRUST_ELSEWHERE] = ", by evidence from another branch"};
	if (steps > STEP_LIMIT)
		return;
	struct target target = target_of(story->solution, address, insn, access);
	if (target.view.type) {
		tell_evidence(story, &target.view, steps);
		fprintf(story->out, "%#" PRIx64 ": the address is ", address_of(story, insn));
		tell_view(story, &target.view);
		fprintf(story->out, "%s\n", doubts[target.view.trust]);
		if (!steps && !view_is_record(&target.view))
			tell_rejected(story, address, insn, &target.view);
		return;
	}
	tell_origin(story, address.node, steps);
	tell_rejected(story, address, insn, NULL);
	if (steps)
		fprintf(story->out, "%#" PRIx64 ": no type: %s\n", address_of(story, insn),
		        target.miss.reason ? unknown_reason_text(target.miss.reason) : target.miss.name);
}

void solution_explain(struct solution *solution, uint32_t insn, FILE *out)
{
	const struct cfg *cfg = solution->graph->cfg;
	uint32_t access = cfg->insns.items[insn].first_access;
	tell_access(&(struct story){solution, cfg, out}, solution->graph->addresses[access], insn,
	            &cfg->accesses.items[access], 0);
}
