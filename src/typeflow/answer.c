#include "typeflow/answer.h"

#include "base/hash.h"
#include "typeflow/function.h"
#include "typeflow/shared.h"

/* A loop has one merge for its pointer, and one more for each way out and each peeled turn. */
enum { MERGE_LIMIT = 6 };

static char *holder_label(const struct view *view, struct accessor load)
{
	struct field_path path;
	struct field_hint hint = {.width = sizeof(uint64_t), .is_pointer = true, .pointee = view->type};
	find_accessed_field(load, view->holder, view->holder_offset, &hint, &path);
	AUTO_FREE char *field = certain_field_text(view->holder, view->holder_offset, &hint, &path, false);
	return string_format("%s.%s", type_bare_name(view->holder), field);
}

/* glibc has three ways to the tables of <ctype.h>. The two thread-local ones are copies of the locale's own field. */
static const char *locale_field_behind(const struct view *view)
{
	static const struct {
		const char *variable, *accessor, *field;
	} tables[] = {
		{"__libc_tsd_CTYPE_B", "__ctype_b_loc", "__locale_struct.__ctype_b[]"},
		{"__libc_tsd_CTYPE_TOLOWER", "__ctype_tolower_loc", "__locale_struct.__ctype_tolower[]"},
		{"__libc_tsd_CTYPE_TOUPPER", "__ctype_toupper_loc", "__locale_struct.__ctype_toupper[]"},
	};
	if (!view->name || view->holder || view->is_object || view->indirections > 1)
		return NULL;
	for (size_t i = 0; i < COUNT_OF(tables); i++)
		if (strcmp(view->name, view->indirections ? tables[i].accessor : tables[i].variable) == 0)
			return tables[i].field;
	return NULL;
}

/* "MemPage.aCellIdx[]", "argv[][]", "counter", "lookup()[]" */
static char *scalar_label(const struct view *view, struct accessor load)
{
	const char *table = locale_field_behind(view);
	if (table)
		return string_copy(table);
	AUTO_FREE char *holder = view->holder ? holder_label(view, load) : NULL;
	bool has_name = view->name && view->evidence != EVIDENCE_CALLER;
	const char *source = holder ? holder : has_name ? view->name : type_name(view->type);
	bool is_call = !holder && has_name && view->evidence == EVIDENCE_RETURNED;
	int brackets = (holder || has_name ? view->indirections : 0) + (!view->is_object || view->in_array);
	return string_format("%s%s%.*s", source, is_call ? "()" : "", 2 * brackets, "[][][][]");
}

void answer_name_loaded(struct typeflow *typeflow, struct attribution *answer, const struct view *view,
                        struct accessor load)
{
	bool names_variable =
		view->evidence != EVIDENCE_RETURNED && view->evidence != EVIDENCE_CALLER && !view->indirections;
	AUTO_FREE char *label = view_is_record(view) ? NULL : scalar_label(view, load);
	answer->kind = label ? ATTRIBUTION_SCALAR : ATTRIBUTION_NO_FIELD;
	answer->type = view->type;
	answer->name = label ? typeflow_keep_text(typeflow, label) : type_name(view->type);
	answer->variable = names_variable ? typeflow_keep_text(typeflow, view->name) : NULL;
	answer->evidence = view->evidence;
	answer->is_spilled = view->is_spilled;
}

void answer_name_object(struct typeflow *typeflow, struct attribution *answer, const struct view *view)
{
	answer_name_loaded(typeflow, answer, view, (struct accessor){0});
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
	AUTO_FREE char *text = certain_field_text(answer->type, offset, hint, &path, with_indexes);
	answer->kind = ATTRIBUTION_FIELD;
	answer->offset = offset;
	answer->field = typeflow_keep_text(typeflow, text);
	answer->steps = typeflow_keep_steps(typeflow, &path);
	answer->step_count = path.depth;
	return true;
}

static void name_field(struct solution *solution, const struct target *target, uint32_t insn, uint32_t access_index,
                       struct attribution *answer)
{
	const struct ir_access *access = &solution->graph->cfg->accesses.items[access_index];
	struct field_hint hint = {.width = access->width, .is_float = access->is_float};
	struct field_path path;
	if (!field_find(answer->type, target->placement.offset, &hint, &path) && access->repeats)
		hint.width = WORD;
	const struct field_step *leaf = path.depth ? &path.steps[path.depth - 1] : NULL;
	if (path.certain_depth < path.depth ||
	    (leaf && leaf->member && (leaf->member->bit_size || leaf->type->size < access->width))) {
		hint.bit_mask = access_bit_mask(solution->function, insn, access_index);
		find_accessed_field((struct accessor){solution, insn}, answer->type, target->placement.offset, &hint,
		                    &path);
	}
	answer_name_field(solution->function->typeflow, answer, target->placement.offset, &hint,
	                  !target->placement.is_indexed);
}

static bool is_like_field(const struct type *record, int64_t offset, const struct field_step *leaf,
                          struct field_path *path)
{
	return offset >= 0 && field_find(record, (uint64_t)offset, NULL, path) && path->depth &&
	       path->certain_depth == path->depth && path->steps[path->depth - 1].offset == (uint64_t)offset &&
	       (!leaf || type_same(path->steps[path->depth - 1].type, leaf->type));
}

/* `less ? node->left : node->right` without a branch is one of some neighbours of one type: "left|right". */
static char *neighbours_label(const struct value_graph *graph, const struct view *view, struct value address,
                              unsigned width)
{
	struct field_path path;
	if (view->stride != width || width < sizeof(int) || !is_like_field(view->type, view->offset, NULL, &path) ||
	    path.steps[path.depth - 1].type->size != width)
		return NULL;
	struct field_step leaf = path.steps[path.depth - 1];
	const struct node *sum = node_at(graph, address.node);
	/* A truth value counts up from the displacement. Of two constants, either may be the one that was noted. */
	bool counts_up =
		sum->kind == KIND_SUM && sum->constant == width && node_at(graph, sum->index)->kind != KIND_MERGE;
	int64_t offset = view->offset;
	while (!counts_up && is_like_field(view->type, offset - width, &leaf, &path))
		offset -= width;
	AUTO_FREE char *all = NULL;
	unsigned count = 0;
	for (; count <= ALTERNATIVE_LIMIT && is_like_field(view->type, offset, &leaf, &path); offset += width) {
		AUTO_FREE char *before = all;
		AUTO_FREE char *one = field_path_text(&path, false);
		all = count++ ? string_format("%s|%s", before, one) : string_copy(one);
	}
	return count > 1 && count <= ALTERNATIVE_LIMIT ? string_copy(all) : NULL;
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
		return view.type && (view.holder || view.is_object) ? scalar_label(&view, (struct accessor){0}) : NULL;
	view.holder = view.type;
	view.holder_offset = (uint32_t)target->placement.offset;
	view.type = NULL;
	return target->placement.fit == FIT_EXACT ? holder_label(&view, (struct accessor){0}) : NULL;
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
	answer_name_loaded(solution->function->typeflow, &answer, &target.view,
	                   accessor_of_holder(solution, &target.view));
	if (answer.kind == ATTRIBUTION_SCALAR) {
		answer.scope =
			typeflow_keep_text(solution->function->typeflow, scope_of(solution->function, &target.view));
		if (!target.view.holder && !target.view.is_object)
			name_by_inputs(solution, solution->graph->addresses[access_index], access, &answer);
		return answer;
	}
	if (target.placement.fit != FIT_NO_FIELD) {
		name_field(solution, &target, insn, access_index, &answer);
	} else if (!access->is_vector) {
		AUTO_FREE char *label = neighbours_label(solution->graph, &target.view,
		                                         solution->graph->addresses[access_index], access->width);
		answer.field = typeflow_keep_text(solution->function->typeflow, label);
	}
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
