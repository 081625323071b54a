#include "typeflow/allocation.h"

#include "image/own_code.h"
#include "typeflow/answer.h"
#include "typeflow/shared.h"
#include "typeflow/signature.h"
#include "types/language.h"

/* A pointer goes through a merge for the failed case, an alignment and a header, and seldom through more. */
enum { SPREAD_ROUNDS = 3, NESTING_LIMIT = 64 };

static const int64_t NOT_RESULT = INT64_MIN, VARYING = INT64_MIN + 1;

struct inquiry {
	struct solution *solution;
	const struct value_graph *graph;
	const struct function_variables *variables;
	uint32_t insn;
	link_addr address;
	int64_t *offsets;       /* For each node: how far it points into the result. */
	VEC(link_addr) kept_at; /* Stores of it outside the frame. */
	struct allocation_use use;
};

static int64_t offset_of(const struct inquiry *inquiry, struct value value)
{
	int64_t offset = value.node < inquiry->solution->node_count ? inquiry->offsets[value.node] : NOT_RESULT;
	return offset <= VARYING ? offset : wrapping_add(offset, value.offset);
}

static int64_t spread_into(const struct inquiry *inquiry, const struct node *node)
{
	if (node->kind == KIND_MERGE) {
		for (uint32_t i = 0; i < node->input_count; i++) {
			int64_t offset = offset_of(inquiry, inquiry->graph->inputs.items[node->first_input + i].value);
			if (offset != NOT_RESULT)
				return offset;
		}
	}
	bool is_moved =
		(node->kind == KIND_SUM || node->kind == KIND_AND) && offset_of(inquiry, node->operand) != NOT_RESULT;
	bool is_added = node->kind == KIND_SUM && node->constant == 1 &&
	                offset_of(inquiry, (struct value){0, node->index}) != NOT_RESULT;
	return is_moved || is_added ? VARYING : NOT_RESULT;
}

static void follow_result(struct inquiry *inquiry)
{
	size_t count = inquiry->solution->node_count;
	uint8_t result_register = inquiry->graph->cfg->convention->result_registers[0];
	inquiry->offsets = memory_resize(NULL, count, sizeof(*inquiry->offsets));
	for (uint32_t id = 0; id < count; id++) {
		const struct node *node = node_at(inquiry->graph, id);
		bool is_result =
			node->kind == KIND_RESULT && node->insn == inquiry->insn && node->place == result_register;
		inquiry->offsets[id] = is_result ? 0 : NOT_RESULT;
	}
	for (int round = 0; round < SPREAD_ROUNDS; round++)
		VEC_EACH (id, &inquiry->graph->order)
			if (*id < count && inquiry->offsets[*id] == NOT_RESULT)
				inquiry->offsets[*id] = spread_into(inquiry, node_at(inquiry->graph, *id));
}

static void add_guess(struct allocation_use *use, const struct type *type, int64_t offset, enum guess_source source)
{
	type = type_resolve(type);
	if (!type->size || offset < 0)
		return;
	VEC_EACH (guess, &use->guesses)
		if (guess->offset == offset && type_same(guess->type, type))
			return;
	struct type_guess guess = {type, offset, source};
	/* Members that are set up in place must not crowd out the whole. */
	if (use->guesses.count < ALLOCATION_GUESS_LIMIT)
		use->guesses.items[use->guesses.count++] = guess;
	else if (type->size > VEC_LAST(&use->guesses)->type->size)
		*VEC_LAST(&use->guesses) = guess;
}

static void guess_from_uses(struct inquiry *inquiry, const struct solution *solution)
{
	for (uint32_t id = 0; id < solution->node_count; id++) {
		struct views views;
		if (inquiry->offsets[id] <= VARYING)
			continue;
		uint32_t insn = node_at(inquiry->graph, id)->insn;
		views_of(solution, (struct value){0, id}, insn == NO_INDEX ? inquiry->insn : insn, &views);
		VEC_EACH (view, &views)
			if (view->type && view_is_informative(view) && view_steps_by_objects(view))
				add_guess(&inquiry->use, view->type,
				          wrapping_subtract(inquiry->offsets[id], view->offset), GUESS_FROM_USE);
	}
}

static bool scope_has(const struct scope *scope, link_addr address)
{
	for (uint32_t i = 0; i < scope->range_count; i++)
		if (link_range_has(scope->ranges[i], address))
			return true;
	return false;
}

static const struct type *pointee_of(const struct type *type)
{
	type = type ? type_resolve(type) : NULL;
	return type && type->kind == TYPE_POINTER ? type_resolve(type->target) : NULL;
}

static void guess_from_container(struct inquiry *inquiry, const struct type *container)
{
	container = container ? type_resolve(container) : NULL;
	if (container && library_role_of(container) >= LIBRARY_ELEMENTS && type_arguments(container).count)
		add_guess(&inquiry->use, type_arguments(container).items[0], 0, GUESS_FROM_ALLOCATOR);
}

/* std::allocator<T>::allocate() returns a T *, and a method of RawVec<T> grows an array of T. */
static void guess_from_scope(struct inquiry *inquiry, const struct scope *scope)
{
	const struct type *made = pointee_of(scope->return_type);
	if (made && scope->owner && strcmp(scope->name, "allocate") == 0)
		add_guess(&inquiry->use, made, 0, GUESS_FROM_ALLOCATOR);
	guess_from_container(inquiry, scope->owner);
}

/* The compiler often leaves out where an inlined constructor's `this` is. It starts soon after the call. */
static void guess_from_constructors(struct inquiry *inquiry)
{
	enum { NEARBY_BYTES = 64 };
	VEC_EACH (scope, &inquiry->variables->scopes) {
		const char *tag = scope->name && scope->owner ? type_tag(type_resolve(scope->owner)) : NULL;
		size_t length = tag ? strcspn(tag, "<") : 0;
		if (!tag || strncmp(scope->name, tag, length) != 0 ||
		    (scope->name[length] && scope->name[length] != '<'))
			continue;
		for (uint32_t i = 0; i < scope->range_count && !scope_has(scope, inquiry->address); i++)
			if (scope->ranges[i].start.value - inquiry->address.value < NEARBY_BYTES)
				add_guess(&inquiry->use, scope->owner, 0, GUESS_FROM_CONSTRUCTOR);
	}
}

static bool is_library_type(const struct type *type)
{
	return type_is_record(type) && is_library_record(type);
}

/* A library type's own members mean nothing to the reader, so the path ends at the program's last. */
static const char *name_owner(struct typeflow *typeflow, const struct target *into)
{
	const struct view *view = &into->view;
	struct field_path path;
	if (!view_is_record(view) || is_library_type(view->type))
		return view->is_object && view->evidence == EVIDENCE_GLOBAL ? typeflow_keep_text(typeflow, view->name)
		                                                            : NULL;
	if (!field_find(view->type, into->placement.offset, &(struct field_hint){.width = WORD, .is_pointer = true},
	                &path))
		return NULL;
	unsigned depth = 1;
	while (depth < path.depth && !is_library_type(path.steps[depth - 1].type))
		depth++;
	path.depth = depth;
	AUTO_FREE char *field = field_path_text(&path, false);
	AUTO_FREE char *name = string_format("%s.%s", type_bare_name(view->type), field);
	return typeflow_keep_text(typeflow, name);
}

static void note_meeting(struct inquiry *inquiry, const struct meeting *meeting)
{
	int64_t offset = offset_of(inquiry, meeting->value);
	struct allocation_use *use = &inquiry->use;
	if (offset == NOT_RESULT || meeting->kind == MEETING_COMPARE)
		return;
	if (meeting->kind == MEETING_RETURN) {
		use->returned_offset =
			offset == VARYING || (use->is_returned && use->returned_offset != offset) ? -1 : offset;
		use->is_returned = true;
		return;
	}
	/* A short string points into itself, and an aligned block notes where it began. */
	if (node_is_frame(inquiry->graph, meeting->other.node) || offset_of(inquiry, meeting->other) != NOT_RESULT)
		return;
	VEC_PUSH(&inquiry->kept_at, inquiry->graph->cfg->insns.items[meeting->insn].address);
	struct target into = target_of(inquiry->solution, meeting->other, meeting->insn,
	                               &(struct ir_access){.width = WORD, .writes = true});
	if (!use->owner && into.view.type && into.placement.fit != FIT_NONE && into.placement.fit != FIT_NO_FIELD)
		use->owner = name_owner(inquiry->solution->function->typeflow, &into);
}

static bool has_any(const char *name, const char *const *parts)
{
	while (*parts && !strcasestr(name, *parts))
		parts++;
	return *parts != NULL;
}

bool is_named_as_allocator(const char *function)
{
	static const char *const parts[] = {"malloc",        "calloc",       "realloc",     "memalign",
	                                    "aligned_alloc", "strdup",       "strndup",     "memdup",
	                                    "operator new",  "__rust_alloc", "__rdl_alloc", NULL};
	return has_any(function, parts);
}

static bool is_kept_in(const struct inquiry *inquiry, const struct scope *scope)
{
	VEC_EACH (address, &inquiry->kept_at)
		if (scope_has(scope, *address))
			return true;
	return false;
}

static bool asks_for_fixed_size(const struct inquiry *inquiry)
{
	const struct call *call = values_call_at(inquiry->graph, inquiry->insn);
	const struct symbol *callee = call ? callee_of(inquiry->solution, call) : NULL;
	bool has_two_factors = callee && (strcasestr(callee->name, "calloc") || strcasestr(callee->name, "align"));
	return call && call->arguments[0].node == NODE_ZERO && call->arguments[0].offset &&
	       (!has_two_factors || call->arguments[1].node == NODE_ZERO) && !(callee && strstr(callee->name, "mmap"));
}

/* As posix_memalign() has. */
static bool has_untyped_output(const struct inquiry *inquiry, const struct scope *scope)
{
	const struct function_variables *variables = inquiry->variables;
	VEC_EACH (variable, &variables->variables) {
		const struct type *made = pointee_of(pointee_of(variable->type));
		if (variable->is_parameter && &variables->scopes.items[variable->scope] == scope && made &&
		    made->kind == TYPE_VOID)
			return true;
	}
	return false;
}

/* One that keeps the memory is a pool, which hands the rest of it to other callers. Bytes are also what a function
 * returns that fills a buffer for a purpose, so there the name must say more. */
static bool is_wrapper(const struct inquiry *inquiry, const struct scope *scope)
{
	static const char *const byte_makers[] = {"alloc", "dup", "new", "copy", NULL};
	const struct type *made = pointee_of(scope->return_type);
	bool is_inlined = scope->parent != NO_SCOPE;
	if (is_named_as_allocator(scope->name) && (made ? !type_is_record(made) : has_untyped_output(inquiry, scope)))
		return true;
	if (!made || (!is_inlined && (!inquiry->use.is_returned || asks_for_fixed_size(inquiry))) ||
	    is_kept_in(inquiry, scope))
		return false;
	return made->kind == TYPE_VOID ||
	       (made->kind == TYPE_INTEGER && made->size == 1 && has_any(scope->name, byte_makers));
}

static void read_scopes(struct inquiry *inquiry)
{
	const struct function_variables *variables = inquiry->variables;
	uint32_t innermost = NO_SCOPE;
	VEC_EACH (scope, &variables->scopes)
		if (scope_has(scope, inquiry->address))
			innermost = (uint32_t)(scope - variables->scopes.items);
	unsigned level = 0;
	for (uint32_t index = innermost; index != NO_SCOPE && level < NESTING_LIMIT;
	     index = variables->scopes.items[index].parent) {
		const struct scope *scope = &variables->scopes.items[index];
		if (!scope->name)
			continue;
		guess_from_scope(inquiry, scope);
		inquiry->use.wrappers |= (uint64_t)is_wrapper(inquiry, scope) << level++;
	}
	VEC_EACH (variable, &variables->variables)
		if (variable->is_parameter && strcmp(variable->name, "self") == 0 &&
		    scope_has(&variables->scopes.items[variable->scope], inquiry->address))
			guess_from_container(inquiry, pointee_of(variable->type));
}

static bool has_record(const struct allocation_use *use)
{
	VEC_EACH (guess, &use->guesses)
		if (type_is_record(guess->type) || guess->source == GUESS_FROM_ALLOCATOR)
			return true;
	return false;
}

struct allocation_use function_types_allocation(struct function_types *types, uint32_t insn)
{
	struct solution *solution = function_types_solution(types, DEPTH_LOCAL);
	if (!solution)
		return (struct allocation_use){0};
	struct inquiry inquiry = {solution, solution->graph, solution->function->variables, insn,
	                          solution->graph->cfg->insns.items[insn].address};
	follow_result(&inquiry);
	VEC_EACH (meeting, &inquiry.graph->meetings)
		note_meeting(&inquiry, meeting);
	if (inquiry.variables)
		read_scopes(&inquiry);
	guess_from_uses(&inquiry, solution);
	if (inquiry.variables)
		guess_from_constructors(&inquiry);
	if (inquiry.variables && !has_record(&inquiry.use) && !inquiry.use.is_returned)
		guess_from_uses(&inquiry, function_types_solution(types, DEPTH_WIDE));
	free(inquiry.offsets);
	VEC_FREE(&inquiry.kept_at);
	return inquiry.use;
}

struct attribution typeflow_in_object(struct typeflow *typeflow, const struct attribution *attribution,
                                      const struct type *type, uint64_t offset)
{
	struct view view = view_of_type(type, EVIDENCE_HEAP_OBJECT);
	struct attribution found = {.width = attribution->width,
	                            .reads = attribution->reads,
	                            .writes = attribution->writes,
	                            .is_atomic = attribution->is_atomic};
	if (!view_is_record(&view))
		return *attribution;
	answer_name_object(typeflow, &found, &view);
	return answer_name_field(typeflow, &found, offset, &(struct field_hint){.width = found.width}, true)
	               ? found
	               : *attribution;
}

bool record_holds(const struct type *outer, uint64_t offset, const struct type *inner)
{
	struct view around = view_of_type(outer, EVIDENCE_NONE), inside = view_of_type(inner, EVIDENCE_NONE);
	around.offset = (int64_t)offset;
	return view_contains(&around, &inside);
}
