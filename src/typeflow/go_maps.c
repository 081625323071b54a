#include "typeflow/go_maps.h"

#include "base/compare_text.h"
#include "typeflow/signature.h"

enum { MAP_ARGUMENT = 1, PATH_LENGTH = 5 };

/* The members by which the linker's description of a map leads to its elements, through pointers and arrays. */
static const char *const element_paths[][PATH_LENGTH] = {
	{"dirPtr", "groups", "data", "slots", "elem"}, /* Go 1.24 */
	{"buckets", "values"},
};

static const struct type *member_type(const struct type *type, const char *name)
{
	for (unsigned depth = 0; depth < TYPE_DEPTH_LIMIT && (type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY);
	     depth++)
		type = type_resolve(type->target);
	struct member_list members = type_is_record(type) ? type_members(type) : (struct member_list){0};
	VEC_EACH (member, &members) {
		if (member->name && strcmp(member->name, name) == 0)
			return type_resolve(member->type);
	}
	return NULL;
}

static const struct type *element_type(const struct type *map)
{
	for (size_t path = 0; path < COUNT_OF(element_paths); path++) {
		const struct type *type = map;
		size_t step = 0;
		for (; type && step < PATH_LENGTH && element_paths[path][step]; step++)
			type = member_type(type, element_paths[path][step]);
		if (type)
			return step < PATH_LENGTH && type->kind == TYPE_ARRAY ? type_resolve(type->target) : type;
	}
	return NULL;
}

/* The map holds a pointer to an element that is larger than 128 bytes, and the runtime follows that. */
static const struct type *without_indirection(const struct type *map, const struct type *element)
{
	if (element->kind != TYPE_POINTER)
		return element;
	/* The map's name ends with the element's type as it was declared: "map<int,main.Row>". */
	AUTO_FREE char *ending = string_format(",%s>", type_bare_name(type_resolve(element->target)));
	const char *name = type_bare_name(map);
	bool is_indirect = strlen(name) > strlen(ending) && !strcmp(name + strlen(name) - strlen(ending), ending);
	return is_indirect ? element->target : element;
}

struct value map_looked_up(const struct solution *solution, const struct call *call)
{
	static const char *const prefixes[] = {"runtime.mapaccess1", "runtime.mapaccess2", "runtime.mapassign"};
	const struct symbol *callee =
		solution->graph->cfg->convention->splits_records ? callee_of(solution, call) : NULL;
	for (size_t i = 0; callee && i < COUNT_OF(prefixes); i++) {
		if (starts_with(callee->name, prefixes[i]))
			return call->arguments[MAP_ARGUMENT];
	}
	return (struct value){0};
}

bool views_of_map_element(const struct solution *solution, const struct call *call, struct views *views)
{
	struct value given = map_looked_up(solution, call);
	struct views maps;
	if (given.node == NODE_UNDEFINED)
		return false;
	views_of(solution, given, call->insn, &maps);
	views->is_pending = maps.is_pending;
	VEC_EACH (map, &maps) {
		const struct type *element = view_is_record(map) ? element_type(map->type) : NULL;
		if (!element)
			continue;
		struct view view = view_of_type(without_indirection(map->type, element), EVIDENCE_LOADED);
		view.name = map->name;
		view.holder = map->holder;
		view.holder_offset = map->holder_offset;
		view.trust = map->trust > TRUST_SURE ? map->trust : TRUST_SURE;
		views_add(views, &view);
	}
	return true;
}
