#include "typeflow/answer.h"

#include "base/hash.h"
#include "typeflow/function.h"
#include "typeflow/shared.h"

/* More of a union's members would not fit a column. */
enum { ALTERNATIVE_LIMIT = 3 };
/* A loop has one merge for its pointer, and one more for each way out and each peeled turn. */
enum { MERGE_LIMIT = 6 };

static char *holder_label(const struct view *view)
{
	struct field_path path;
	struct field_hint hint = {.width = sizeof(uint64_t), .is_pointer = true, .pointee = view->type};
	field_find(view->holder, view->holder_offset, &hint, &path);
	AUTO_FREE char *field = field_path_text(&path, false);
	return string_format("%s.%s", type_bare_name(view->holder), field);
}

/* "MemPage.aCellIdx[]", "argv[][]", "counter", "lookup()[]" */
static char *scalar_label(const struct view *view)
{
	AUTO_FREE char *holder = view->holder ? holder_label(view) : NULL;
	bool has_name = view->name && view->evidence != EVIDENCE_CALLER;
	const char *source = holder ? holder : has_name ? view->name : type_name(view->type);
	bool is_call = !holder && has_name && view->evidence == EVIDENCE_RETURNED;
	int brackets = (holder || has_name ? view->indirections : 0) + (!view->is_object || view->in_array);
	return string_format("%s%s%.*s", source, is_call ? "()" : "", 2 * brackets, "[][][][]");
}

void answer_name_object(struct typeflow *typeflow, struct attribution *answer, const struct view *view)
{
	bool names_variable =
		view->evidence != EVIDENCE_RETURNED && view->evidence != EVIDENCE_CALLER && !view->indirections;
	AUTO_FREE char *label = view_is_record(view) ? NULL : scalar_label(view);
	answer->kind = label ? ATTRIBUTION_SCALAR : ATTRIBUTION_NO_FIELD;
	answer->type = view->type;
	answer->name = label ? typeflow_keep_text(typeflow, label) : type_name(view->type);
	answer->variable = names_variable ? typeflow_keep_text(typeflow, view->name) : NULL;
	answer->evidence = view->evidence;
	answer->is_spilled = view->is_spilled;
}

/* Where the evidence leaves a union's member open, the path ends at the union. False if that has no name. */
static bool cut_at_open_union(struct field_path *path)
{
	if (path->certain_depth == path->depth)
		return true;
	const struct member *last = path->certain_depth ? path->steps[path->certain_depth - 1].member : NULL;
	const struct member *open = path->steps[path->certain_depth].member;
	if (!path->certain_depth || (last && !last->name) || (open && open->bit_size))
		return false;
	path->depth = path->certain_depth;
	return true;
}

struct alternatives {
	char *text;
	unsigned count;
	bool with_indexes;
};

static void add_alternative(void *context, const struct field_path *path)
{
	struct alternatives *all = context;
	if (all->count++ > ALTERNATIVE_LIMIT)
		return;
	AUTO_FREE char *before = all->text;
	AUTO_FREE char *one = field_path_text(path, all->with_indexes);
	all->text = string_format("%s%s%s", before ? before : "", before ? "|" : "",
	                          all->count > ALTERNATIVE_LIMIT ? "..." : one);
}

bool answer_name_field(struct typeflow *typeflow, struct attribution *answer, uint64_t offset,
                       const struct field_hint *hint, bool with_indexes)
{
	struct field_path path;
	bool is_in_hole = !field_find(answer->type, offset, hint, &path) || !path.depth;
	if (is_in_hole && !field_find_next(answer->type, offset, hint->width, &path))
		return false;
	if (!with_indexes && !is_in_hole) {
		offset = path.folded_offset;
		field_find(answer->type, offset, hint, &path);
	}
	struct alternatives alternatives = {.with_indexes = with_indexes};
	if (!cut_at_open_union(&path) && !is_in_hole)
		field_each_rival(answer->type, offset, hint, &path, add_alternative, &alternatives);
	AUTO_FREE char *text = alternatives.text ? alternatives.text : field_path_text(&path, with_indexes);
	answer->kind = ATTRIBUTION_FIELD;
	answer->offset = offset;
	answer->field = typeflow_keep_text(typeflow, text);
	answer->steps = typeflow_keep_steps(typeflow, &path);
	answer->step_count = path.depth;
	return true;
}

/* The value that an instruction loads or stores whole, if it is followed. */
static struct value value_moved(const struct value_graph *graph, uint32_t index)
{
	const struct insn *insn = &graph->cfg->insns.items[index];
	for (uint32_t op = insn->first_op; op < insn->first_op + insn->op_count; op++) {
		const struct ir_op *at = &graph->cfg->ops.items[op];
		if (at->opcode == IR_LOAD)
			return (struct value){0, graph->op_nodes[2 * (size_t)op]};
		if (at->opcode == IR_STORE && at->target < GENERAL_REGISTER_LIMIT) {
			struct value state[PLACE_LIMIT];
			values_state_before((struct value_graph *)graph, index, state);
			return state[at->target];
		}
	}
	return (struct value){0};
}

static void hint_from_value(const struct solution *solution, uint32_t insn, struct field_hint *hint)
{
	struct value value = value_moved(solution->graph, insn);
	const struct node *node = node_at(solution->graph, value.node);
	struct views views;
	if (value.node == NODE_UNDEFINED)
		return;
	views_of(solution, value, insn, &views);
	/* What a load yields may have its type from this very union, which proves nothing. */
	const struct cfg *cfg = solution->graph->cfg;
	bool is_load = cfg->accesses.items[cfg->insns.items[insn].first_access].reads;
	if (is_load && node->first_use == NO_INDEX && views.count == 1 && views.items->evidence == EVIDENCE_LOADED)
		views.count = 0;
	hint->is_pointer = views.count || node->first_use != NO_INDEX;
	hint->is_number = node->width < sizeof(uint64_t) || (value.node == NODE_ZERO && value.offset);
	VEC_EACH (view, &views) {
		if (view->type && view->offset == 0 && (!hint->pointee || view->evidence == EVIDENCE_VARIABLE))
			hint->pointee = view->type;
	}
}

static void name_field(struct solution *solution, const struct target *target, uint32_t insn, uint32_t access_index,
                       struct attribution *answer)
{
	const struct ir_access *access = &solution->graph->cfg->accesses.items[access_index];
	struct field_hint hint = {.width = access->width, .is_float = access->is_float};
	struct field_path path;
	field_find(answer->type, target->placement.offset, &hint, &path);
	const struct field_step *leaf = path.depth ? &path.steps[path.depth - 1] : NULL;
	if (path.certain_depth < path.depth ||
	    (leaf && leaf->member && (leaf->member->bit_size || leaf->type->size < access->width))) {
		hint.bit_mask = access_bit_mask(solution->function, insn, access_index);
		if (access->width == sizeof(uint64_t))
			hint_from_value(solution, insn, &hint);
	}
	answer_name_field(solution->function->typeflow, answer, target->placement.offset, &hint,
	                  !target->placement.is_indexed);
}

static struct attribution miss_of(const struct function *function, struct attribution miss)
{
	bool needs_variables = miss.kind == ATTRIBUTION_UNKNOWN || miss.kind == ATTRIBUTION_SPILL;
	if (needs_variables && !function->debuginfo)
		return attribution_unknown(REASON_NO_DEBUG_INFO);
	bool declares_nothing = function->variables && !function->variables->variables.count;
	/* A build with line tables alone has no record anywhere. */
	if (declares_nothing && miss.kind == ATTRIBUTION_UNKNOWN &&
	    (miss.reason == REASON_NO_VARIABLE ||
	     !debuginfo_records_near(function->debuginfo, function->cfg->insns.items->address).count))
		return attribution_unknown(REASON_NO_FUNCTION_INFO);
	if (needs_variables && !function->variables && !function->prototype && miss.reason != REASON_NO_GLOBAL)
		return attribution_unknown(REASON_NO_FUNCTION_INFO);
	return miss;
}

static uint32_t object_of(const struct target *target)
{
	int64_t start = target->placement.is_indexed
	                        ? 0
	                        : wrapping_subtract(target->view.offset, (int64_t)target->placement.offset);
	return (uint32_t)hash_mix((uint64_t)start, (uint64_t)target->view.first_offset) | 1;
}

struct choices {
	struct solution *solution;
	const struct ir_access *access;
	const char *names[ALTERNATIVE_LIMIT];
	uint32_t merges[MERGE_LIMIT];
	unsigned name_count, merge_count;
	bool has_field;
};

/* "entry.next" for the field itself, "table.buckets[]" for what one points to, "head" for a variable; or NULL. */
static char *place_label(const struct target *target)
{
	struct view view = target->view;
	if (!view_is_record(&view))
		return view.type && (view.holder || view.is_object) ? scalar_label(&view) : NULL;
	view.holder = view.type;
	view.holder_offset = (uint32_t)target->placement.offset;
	view.type = NULL;
	return target->placement.fit == FIT_EXACT ? holder_label(&view) : NULL;
}

static bool add_choices(struct choices *choices, uint32_t merge, int64_t offset)
{
	const struct value_graph *graph = choices->solution->graph;
	const struct node *node = node_at(graph, merge);
	for (unsigned i = 0; i < choices->merge_count; i++) {
		if (choices->merges[i] == merge)
			return true;
	}
	if (node->kind != KIND_MERGE || choices->merge_count == MERGE_LIMIT)
		return false;
	choices->merges[choices->merge_count++] = merge;
	for (const struct merge_input *input = graph->inputs.items + node->first_input,
	                              *end = input + node->input_count;
	     input < end; input++) {
		struct target target = target_by_types(choices->solution, value_plus(input->value, offset), input->insn,
		                                       choices->access);
		AUTO_FREE char *label = place_label(&target);
		if (!label && input->value.node != NODE_ZERO &&
		    (input->value.offset || !add_choices(choices, input->value.node, offset)))
			return false;
		const char *name = typeflow_keep_text(choices->solution->function->typeflow, label);
		for (unsigned i = 0; i < choices->name_count; i++)
			name = choices->names[i] == name ? NULL : name;
		if (name && choices->name_count == ALTERNATIVE_LIMIT)
			return false;
		if (name)
			choices->names[choices->name_count++] = name;
		choices->has_field |= view_is_record(&target.view);
	}
	return true;
}

/* A `T **` that walks a list is at its head or in a node: "table.buckets[]|entry.next". */
static void name_by_inputs(struct solution *solution, struct value address, const struct ir_access *access,
                           struct attribution *answer)
{
	struct choices choices = {solution, access};
	if (!add_choices(&choices, address.node, address.offset) || !choices.has_field)
		return;
	answer->name = choices.names[0];
	answer->scope = NULL;
	for (unsigned i = 1; i < choices.name_count; i++) {
		AUTO_FREE char *longer = string_format("%s|%s", answer->name, choices.names[i]);
		answer->name = typeflow_keep_text(solution->function->typeflow, longer);
	}
}

/* gcc describes a constant table by its value, and leaves out where it is. The symbol table still has its name. */
static struct attribution answer_by_symbol(const struct function *function, const struct target *target)
{
	const struct view *address = &target->address;
	struct image *image = function->cfg->image;
	link_addr start = {(uint64_t)(address->stride ? address->first_offset : address->offset)};
	const struct symbol *symbol = image_data_symbol(image, start);
	if (!symbol || image_region(image, start) != REGION_READ_ONLY ||
	    (address->stride && symbol->range.start.value != start.value))
		return target->miss;
	struct view view = view_of_type(type_void(), EVIDENCE_GLOBAL);
	struct attribution answer = {.is_indexed = address->stride != 0};
	view.name = image_symbol_label(image, symbol);
	view.is_object = true;
	view.in_array = answer.is_indexed;
	answer_name_object(function->typeflow, &answer, &view);
	return answer;
}

/* Variables of one name in two functions have nothing to do with each other. */
static const char *scope_of(const struct function *function, const struct view *view)
{
	const struct function_variables *variables = function->variables;
	if (view_is_record(view) || view->holder || !view->name || view->evidence == EVIDENCE_GLOBAL ||
	    view->evidence == EVIDENCE_RETURNED)
		return NULL;
	bool is_local = view->evidence != EVIDENCE_LOADED || view->location != NO_INDEX;
	for (size_t i = 0; variables && !is_local && i < variables->variables.count; i++)
		is_local = variables->variables.items[i].name == view->name;
	return is_local ? image_symbol_label(function->cfg->image, function->cfg->symbol) : NULL;
}

struct attribution solution_answer(struct solution *solution, uint32_t insn)
{
	const struct cfg *cfg = solution->graph->cfg;
	uint32_t access_index = cfg->insns.items[insn].first_access;
	const struct ir_access *access = &cfg->accesses.items[access_index];
	struct target target = target_of(solution, solution->graph->addresses[access_index], insn, access);
	if (!target.view.type && target.miss.reason == REASON_NO_GLOBAL && target.space == SPACE_IMAGE &&
	    solution->function->variables)
		return answer_by_symbol(solution->function, &target);
	if (!target.view.type)
		return miss_of(solution->function, target.miss);
	struct attribution answer = {
		.pointer = target.view.base, .object = object_of(&target), .is_indexed = target.placement.is_indexed};
	answer_name_object(solution->function->typeflow, &answer, &target.view);
	if (answer.kind == ATTRIBUTION_SCALAR) {
		answer.scope =
			typeflow_keep_text(solution->function->typeflow, scope_of(solution->function, &target.view));
		if (!target.view.holder && !target.view.is_object)
			name_by_inputs(solution, solution->graph->addresses[access_index], access, &answer);
		return answer;
	}
	if (target.placement.fit != FIT_NO_FIELD)
		name_field(solution, &target, insn, access_index, &answer);
	if (answer.is_indexed)
		answer.exact = exact_rule_for(solution, &target, insn, access);
	return answer;
}

struct attribution solution_answer_for(struct solution *solution, struct value address, uint32_t insn,
                                       const struct ir_access *access)
{
	struct target target = target_of(solution, address, insn, access);
	if (!view_is_record(&target.view) || target.placement.fit == FIT_NO_FIELD)
		return attribution_unknown(REASON_NONE);
	struct attribution answer = {
		.pointer = target.view.base, .object = object_of(&target), .is_indexed = target.placement.is_indexed};
	struct field_hint hint = {.bit_mask = access->bit_mask, .width = access->width, .is_float = access->is_float};
	answer_name_object(solution->function->typeflow, &answer, &target.view);
	answer_name_field(solution->function->typeflow, &answer, target.placement.offset, &hint, !answer.is_indexed);
	return answer;
}
