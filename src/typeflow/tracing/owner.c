/* Whether a place on a trail is a member or a variable of the program's own, and what it is called. */
#include "debuginfo/lines.h"
#include "image/own_code.h"
#include "typeflow/shared.h"
#include "typeflow/tracing/trail.h"

#include <sys/param.h>

enum {
	VIEW_SIZE =
		2 * WORD, /* A record no larger, such as a pointer and a length, mostly borrows what it points to. */
	INLINED_FRAME_LIMIT = 64,
};

enum scope_owner { SCOPE_UNKNOWN, SCOPE_OWN, SCOPE_LIBRARY };

static enum scope_owner find_scope_owner(const struct function *function, const struct scope *scope)
{
	struct source_frame frames[INLINED_FRAME_LIMIT];
	size_t count =
		scope->name && scope->range_count && !image_is_runtime(function->cfg->image)
			? debuginfo_frames_at(function->debuginfo, scope->ranges->start, frames, COUNT_OF(frames))
			: 0;
	while (count--)
		if (frames[count].name && strcmp(frames[count].name, scope->name) == 0)
			return is_system_header(frames[count].at.file) ? SCOPE_LIBRARY : SCOPE_OWN;
	return SCOPE_LIBRARY;
}

static bool is_own_variable(struct traced_function *traced, uint32_t variable)
{
	const struct function *function = traced->local->function;
	const struct function_variables *variables = function->variables;
	uint32_t scope = function_scope_of(variables, variables->variables.items[variable].scope);
	const char *name = variables->variables.items[variable].name;
	if (!traced->own_scopes)
		traced->own_scopes = memory_zeroed(variables->scopes.count, sizeof(*traced->own_scopes));
	if (!traced->own_scopes[scope])
		traced->own_scopes[scope] = find_scope_owner(function, &variables->scopes.items[scope]);
	/* Compilers make up variables such as `__for_begin`. */
	return traced->own_scopes[scope] == SCOPE_OWN && name[0] && name[0] != '(' && strncmp(name, "__", 2) != 0 &&
	       strcmp(name, "this") != 0;
}

static struct owner variable_owner(const struct function *function, uint32_t index, enum owner_rank rank)
{
	const struct function_variables *variables = function->variables;
	const struct variable *variable = &variables->variables.items[index];
	const char *scope = variables->scopes.items[function_scope_of(variables, variable->scope)].name;
	AUTO_FREE char *name = string_format("%s::%s", scope, variable->name);
	return (struct owner){typeflow_keep_text(function->typeflow, name), rank};
}

/* Variables come in the order of their scopes, so the first is the outermost. */
static void note_holder(struct traced_function *traced, uint32_t node, uint32_t variable)
{
	if (node >= FIXED_NODE_COUNT && node < traced->local->node_count &&
	    !node_is_frame(traced->local->graph, node) &&
	    (!traced->variables[node] || variable < traced->variables[node] - 1) && is_own_variable(traced, variable))
		traced->variables[node] = variable + 1;
}

struct holder_scan {
	struct traced_function *traced;
	VEC(struct located {
		uint32_t insn;
		const struct location *location;
	})
	starts;
	size_t done;
};

static int by_insn(const void *left, const void *right)
{
	return COMPARE(((const struct located *)left)->insn, ((const struct located *)right)->insn);
}

static void note_holders_at(void *context, uint32_t insn, const struct value *state)
{
	struct holder_scan *scan = context;
	for (; scan->done < scan->starts.count && scan->starts.items[scan->done].insn <= insn; scan->done++) {
		const struct located *start = &scan->starts.items[scan->done];
		if (start->insn == insn)
			note_holder(scan->traced, state[start->location->reg].node, start->location->variable);
	}
}

/* The facts keep one variable for each type of a node, and that is often an inlined library function's. */
static void find_holders(struct traced_function *traced)
{
	const struct solution *solution = traced->local;
	const struct function_variables *variables = solution->function->variables;
	struct holder_scan scan = {traced};
	traced->variables = memory_zeroed(solution->node_count, sizeof(*traced->variables));
	VEC_EACH (fact, &solution->facts)
		if (fact->view.evidence == EVIDENCE_VARIABLE && fact->view.location != NO_INDEX)
			note_holder(traced, fact->view.source,
			            variables->locations.items[fact->view.location].variable);
	VEC_EACH (location, &variables->locations) {
		const struct type *type = variables->variables.items[location->variable].type;
		uint32_t first, last;
		if (location->is_value && !location->loads && location->base == LOCATION_REGISTER &&
		    location->reg < solution->graph->cfg->isa->register_count &&
		    (type_resolve(type)->kind == TYPE_POINTER || type_is_record(type_resolve(type))) &&
		    insns_in_range(solution->graph->cfg, location->range, &first, &last))
			VEC_PUSH(&scan.starts, (struct located){first, location});
	}
	VEC_SORT(&scan.starts, by_insn);
	values_walk(solution->graph, note_holders_at, &scan);
	VEC_FREE(&scan.starts);
}

struct owner owner_holding(struct traced_function *function, uint32_t node)
{
	if (!function->local->function->variables || node >= function->local->node_count ||
	    image_is_runtime(function->local->graph->cfg->image))
		return (struct owner){0};
	if (!function->variables)
		find_holders(function);
	uint32_t variable = function->variables[node];
	return variable ? variable_owner(function->local->function, variable - 1, OWNER_POINTER) : (struct owner){0};
}

/* The steps from `first` to just before `end`, of a path that starts at `record`. */
struct member_span {
	const struct type *record;
	const struct field_path *path;
	unsigned first, end;
};

static struct owner member_owner(struct typeflow *typeflow, struct member_span span, enum owner_rank rank)
{
	struct field_path part = {.depth = MAX(span.first, MIN(span.end, span.path->certain_depth)) - span.first};
	memcpy(part.steps, span.path->steps + span.first, part.depth * sizeof(*part.steps));
	while (part.depth && !part.steps[part.depth - 1].member)
		part.depth--;
	AUTO_FREE char *member = field_path_text(&part, false);
	AUTO_FREE char *name = string_format("%s.%s", type_bare_name(span.record), member);
	return member[0] ? (struct owner){typeflow_keep_text(typeflow, name), rank} : (struct owner){0};
}

/* The outermost record of the program's own on the path. A view that a library's node holds, such as a key, is
 * part of that container. */
static bool find_own_record(const struct image *image, struct member_span *span)
{
	for (; span->first < span->path->depth; span->record = span->path->steps[span->first++].type)
		if (type_is_record(span->record) && (!span->first || span->record->size > VIEW_SIZE) &&
		    is_own_record(image, span->record))
			return true;
	return false;
}

/* Ends the span at a member that is a library's record, or the one that the access is known to be in. */
static bool ends_at_object(const struct image *image, struct member_span *span, const struct type *object)
{
	for (span->end = span->first; span->end < span->path->depth;) {
		const struct field_step *step = &span->path->steps[span->end++];
		bool is_anonymous = step->member && !step->member->name && !step->member->is_base;
		if (type_is_record(step->type) && !is_anonymous &&
		    (type_same(step->type, object) || (type_tag(step->type) && !is_own_record(image, step->type))))
			return true;
	}
	return false;
}

static bool links_to(const struct type *pointer, const struct type *record)
{
	return pointer->kind == TYPE_POINTER && type_same(type_resolve(pointer->target), record);
}

/* `next` leads from one element to another and says nothing of whose they are, but the `next` of a list's head or of
 * an intrusive node does: it stands for the member that it is in. */
static struct owner pointer_owner(struct typeflow *typeflow, struct member_span span)
{
	const struct field_step *steps = span.path->steps;
	const struct type *pointer = steps[span.end - 1].type;
	bool is_link = links_to(pointer, span.record);
	for (unsigned i = span.first; i + 1 < span.end && !is_link; i++) {
		if (!links_to(pointer, steps[i].type))
			continue;
		struct owner node = member_owner(
			typeflow, (struct member_span){span.record, span.path, span.first, i + 1}, OWNER_MEMBER);
		if (node.name)
			return node;
		is_link = true;
	}
	return member_owner(typeflow, span,
	                    is_link                             ? OWNER_LINK
	                    : type_arguments(span.record).count ? OWNER_GENERIC
	                                                        : OWNER_MEMBER);
}

static struct owner owner_in_record(const struct function *function, const struct target *target, struct accessor load,
                                    struct trail *trail)
{
	struct field_path path;
	struct field_hint hint = {.width = trail->loads ? WORD : trail->width, .is_pointer = trail->loads != 0};
	struct member_span span = {target->view.type, &path};
	const struct type *object = trail->object;
	if (!trail->loads)
		trail->object = target->view.type;
	if (target->placement.fit < FIT_LOOSE ||
	    !find_accessed_field(load, span.record, target->placement.offset, &hint, &path) ||
	    !find_own_record(function->cfg->image, &span))
		return (struct owner){0};
	if (ends_at_object(function->cfg->image, &span, object)) {
		/* An atomic or a smart pointer may be a link too. */
		bool is_link = trail->loads && path.steps[span.end - 1].type->size == WORD &&
		               links_to(path.steps[path.depth - 1].type, span.record);
		return member_owner(function->typeflow, span, is_link ? OWNER_LINK : OWNER_MEMBER);
	}
	bool is_pointer = trail->loads && path.steps[path.depth - 1].type->size == WORD;
	return is_pointer ? pointer_owner(function->typeflow, span) : (struct owner){0};
}

static struct owner object_owner(struct traced_function *traced, const struct view *view)
{
	const struct function *function = traced->local->function;
	if (view->evidence == EVIDENCE_GLOBAL && view->name && !image_is_runtime(function->cfg->image) &&
	    !is_library_name(view->name))
		return (struct owner){typeflow_keep_text(function->typeflow, view->name), OWNER_OBJECT};
	if (view->evidence != EVIDENCE_STACK_VARIABLE || view->location == NO_INDEX)
		return (struct owner){0};
	uint32_t variable = function->variables->locations.items[view->location].variable;
	return is_own_variable(traced, variable) ? variable_owner(function, variable, OWNER_OBJECT) : (struct owner){0};
}

struct owner owner_in(struct traced_function *function, const struct target *target, struct accessor load,
                      struct trail *trail)
{
	const struct view *view = &target->view;
	/* A caller that knows no larger record has nothing to add, and may know less of a union. */
	bool is_news =
		view_is_record(view) &&
		(!trail->holder || (view->type->size >= trail->holder->size && !type_same(view->type, trail->holder)));
	struct owner member =
		is_news ? owner_in_record(function->local->function, target, load, trail) : (struct owner){0};
	if (member.name)
		trail->holder = view->type;
	if (!is_news && view_is_record(view) && trail->is_settled)
		return member;
	if (member.rank == OWNER_MEMBER || !view->type || !view->is_object)
		return member;
	return better_owner(member, object_owner(function, view));
}

bool may_be_temporary(const struct target *target)
{
	return !target->view.type || target->view.type->size <= VIEW_SIZE || !target->view.is_object;
}
