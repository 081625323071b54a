#include "typeflow/hints.h"

#include <limits.h>
#include <sys/param.h>

enum {
	SCOPE_DEPTH_LIMIT = 256,  /* Deeper than compilers inline; it bounds the work on malformed input. */
	ARGUMENT_DEPTH_LIMIT = 2, /* A map names its node's value in its allocator's argument. */
};

enum mention { UNMENTIONED, BY_ARGUMENT, BY_NAME };

static const struct type *pointee_of(const struct type *type)
{
	type = type_resolve(type);
	for (unsigned depth = 0; type->kind == TYPE_POINTER && depth < 2; depth++)
		type = type_resolve(type->target);
	return type;
}

static bool has_argument(const struct type *type, const struct type *wanted, unsigned depth)
{
	if (!type_is_record(type) || depth == ARGUMENT_DEPTH_LIMIT)
		return false;
	struct type_list arguments = type_arguments(type);
	VEC_EACH (argument, &arguments) {
		if (type_same(type_resolve(*argument), wanted) ||
		    has_argument(type_resolve(*argument), wanted, depth + 1))
			return true;
	}
	return false;
}

/* A container's iterator names the value's type, and its node is a template of that type too. */
static enum mention mention_in(const struct type *mentioned, const struct type *record)
{
	if (!mentioned)
		return UNMENTIONED;
	const struct type *type = pointee_of(mentioned);
	if (type_same(type, record))
		return BY_NAME;
	struct type_list arguments = type_arguments(record);
	if (!arguments.count)
		return UNMENTIONED;
	const struct type *value = type_resolve(arguments.items[0]);
	return (type_same(type, value) && type_is_record(value)) || has_argument(type, value, 0) ? BY_ARGUMENT
	                                                                                         : UNMENTIONED;
}

/* 0 for a scope that does not hold the address, else 1 more than the number of scopes around it. */
static unsigned nearness(const struct function_variables *variables, uint32_t index, link_addr address)
{
	const struct scope *scope = &variables->scopes.items[index];
	bool holds = false;
	for (uint32_t i = 0; i < scope->range_count; i++)
		holds |= link_range_has(scope->ranges[i], address);
	unsigned depth = holds;
	for (; holds && scope->parent != NO_SCOPE && depth < SCOPE_DEPTH_LIMIT; depth++)
		scope = &variables->scopes.items[scope->parent];
	return depth;
}

static bool origin_mentions(const struct function *function, const struct view *view, const struct type *record)
{
	const struct function_variables *variables = function->variables;
	if (view->location != NO_INDEX && view->evidence == EVIDENCE_VARIABLE &&
	    mention_in(variables->variables.items[variables->locations.items[view->location].variable].type, record))
		return true;
	struct field_path path;
	if (!view->holder || !field_find(view->holder, view->holder_offset, NULL, &path))
		return false;
	bool is_mentioned = mention_in(view->holder, record) == BY_ARGUMENT;
	for (unsigned i = 0; i < path.depth; i++)
		is_mentioned |= mention_in(path.steps[i].type, record) == BY_ARGUMENT;
	return is_mentioned;
}

/* The prototype says where these are, so they are no hint at what another pointer is. */
static bool is_own_parameter(const struct variable *variable)
{
	return variable->is_parameter && variable->scope == 0;
}

struct mentioned_type {
	const struct type *type;
	unsigned scores[BY_NAME + 1]; /* For each way in which it may mention a record. */
};

static void add_mention(struct table *mentions, const struct type *type, unsigned near, bool counts_by_name)
{
	if (!type)
		return;
	unsigned *scores = ((struct mentioned_type *)table_add(mentions, &type, NULL))->scores;
	scores[BY_ARGUMENT] = MAX(scores[BY_ARGUMENT], 2 * near + BY_ARGUMENT);
	if (counts_by_name)
		scores[BY_NAME] = MAX(scores[BY_NAME], 2 * near + BY_NAME);
}

struct table hint_mentions(const struct function *function, uint32_t insn)
{
	const struct function_variables *variables = function->variables;
	struct table mentions = TABLE_OF(struct mentioned_type, type);
	if (!variables)
		return mentions;
	AUTO_FREE unsigned *near = memory_resize(NULL, variables->scopes.count, sizeof(*near));
	for (uint32_t i = 0; i < variables->scopes.count; i++) {
		near[i] = nearness(variables, i, function->cfg->insns.items[insn].address);
		add_mention(&mentions, variables->scopes.items[i].return_type, near[i], true);
		add_mention(&mentions, variables->scopes.items[i].owner, near[i], true);
	}
	VEC_EACH (variable, &variables->variables)
		add_mention(&mentions, variable->type, near[variable->scope],
		            near[variable->scope] && !is_own_parameter(variable));
	return mentions;
}

unsigned hint_score(const struct function *function, const struct table *mentions, const struct views *views,
                    const struct type *record)
{
	VEC_EACH (view, views) {
		/* A map mentions its key's type too, which is what a set's node holds. */
		if (view->trust <= TRUST_LIKELY && origin_mentions(function, view, record))
			return UINT_MAX - (type_arguments(record).count &&
			                   !type_is_record(type_resolve(type_arguments(record).items[0])));
	}
	unsigned best = function->prototype && mention_in(function->prototype->return_type, record) == BY_NAME;
	for (size_t i = 0; i < mentions->count; i++) {
		const struct mentioned_type *mentioned = table_at(mentions, i);
		unsigned score = mentioned->scores[mention_in(mentioned->type, record)];
		best = MAX(best, score);
	}
	return best;
}

bool hint_is_named(const struct function *function, uint32_t insn, const struct type *record)
{
	const struct function_variables *variables = function->variables;
	if (!variables)
		return false;
	VEC_EACH (variable, &variables->variables) {
		if (!is_own_parameter(variable) && mention_in(variable->type, record) == BY_NAME &&
		    nearness(variables, variable->scope, function->cfg->insns.items[insn].address))
			return true;
	}
	VEC_EACH (scope, &variables->scopes) {
		if (mention_in(scope->return_type, record) == BY_NAME)
			return true;
	}
	return false;
}

const struct type *hint_returned(const struct function *function, uint32_t insn)
{
	const struct function_variables *variables = function->variables;
	const struct type *returned = NULL;
	unsigned deepest = 1;
	for (uint32_t i = 1; variables && i < variables->scopes.count; i++) {
		const struct type *type = variables->scopes.items[i].return_type;
		unsigned depth = type ? nearness(variables, i, function->cfg->insns.items[insn].address) : 0;
		if (depth > deepest && type_resolve(type)->kind == TYPE_POINTER &&
		    type_resolve(type_resolve(type)->target)->kind != TYPE_VOID) {
			returned = type_resolve(type_resolve(type)->target);
			deepest = depth;
		}
	}
	return returned;
}

static uint32_t innermost_scope(const struct function *function, uint32_t insn)
{
	uint32_t innermost = (uint32_t)function->variables->scopes.count - 1;
	while (innermost && !nearness(function->variables, innermost, function->cfg->insns.items[insn].address))
		innermost--;
	return innermost;
}

const struct type *hint_variable_named(const struct function *function, uint32_t insn, const char *name)
{
	const struct function_variables *variables = function->variables;
	const struct type *found = NULL;
	uint32_t own = NO_SCOPE;
	unsigned nearest = 0;
	VEC_EACH (variable, &variables->variables) {
		unsigned near =
			*variable->name != *name || strcmp(variable->name, name)
				? 0
				: nearness(variables, variable->scope, function->cfg->insns.items[insn].address);
		if (near <= nearest)
			continue;
		own = own == NO_SCOPE ? function_scope_of(variables, innermost_scope(function, insn)) : own;
		if (function_scope_of(variables, variable->scope) == own) {
			found = variable->type;
			nearest = near;
		}
	}
	return found;
}

const struct type *hint_result_named(const struct function *function, const char *name)
{
	const struct type *found = NULL;
	size_t length = strlen(name);
	VEC_EACH (scope, &function->variables->scopes) {
		if (!scope->name || !scope->return_type || strncmp(scope->name, name, length) != 0 ||
		    (scope->name[length] && scope->name[length] != '<'))
			continue;
		if (found && !type_same(pointee_of(found), pointee_of(scope->return_type)))
			return NULL;
		found = scope->return_type;
	}
	return found;
}

const struct type *hint_own_class(const struct function *function, uint32_t insn)
{
	const struct function_variables *variables = function->variables;
	const struct type *owner =
		variables->scopes.count
			? variables->scopes.items[function_scope_of(variables, innermost_scope(function, insn))].owner
			: NULL;
	return owner ? type_resolve(owner) : NULL;
}

const struct type *hint_constructed(const struct function *function, uint32_t insn, uint64_t size)
{
	const struct function_variables *variables = function->variables;
	for (uint32_t i = 1; variables && i < variables->scopes.count; i++) {
		const struct scope *scope = &variables->scopes.items[i];
		const struct type *owner = scope->name && scope->owner ? type_resolve(scope->owner) : NULL;
		const char *tag = owner ? type_tag(owner) : NULL;
		size_t length = tag ? strcspn(tag, "<") : 0;
		if (tag && owner->size == size && strncmp(scope->name, tag, length) == 0 &&
		    strcspn(scope->name, "<") == length &&
		    nearness(variables, i, function->cfg->insns.items[insn].address))
			return owner;
	}
	return NULL;
}

size_t hint_unlocated(const struct function *function, uint32_t insn, bool is_argument, const struct type **pointees,
                      size_t limit)
{
	const struct function_variables *variables = function->variables;
	link_addr address = function->cfg->insns.items[insn].address;
	size_t count = 0;
	if (!variables || !variables->scopes.count)
		return 0;
	uint32_t innermost = innermost_scope(function, insn);
	AUTO_FREE bool *is_located = memory_zeroed(variables->variables.count, sizeof(*is_located));
	VEC_EACH (location, &variables->locations)
		is_located[location->variable] = true;
	for (size_t i = 0; i < variables->variables.count && count < limit; i++) {
		const struct variable *variable = &variables->variables.items[i];
		if (!is_located[i] && (is_argument || !is_own_parameter(variable)) &&
		    function_scope_of(variables, variable->scope) == function_scope_of(variables, innermost) &&
		    nearness(variables, variable->scope, address) && type_resolve(variable->type)->kind == TYPE_POINTER)
			pointees[count++] = type_resolve(type_resolve(variable->type)->target);
	}
	return count;
}
