/* Takes the lock, and passes each question to the reader of the binary's format. */
#include "base/lock.h"
#include "debuginfo/type_reader.h"

static const struct type_format *format_of(struct debuginfo *debuginfo)
{
	if (!debuginfo->types)
		(debuginfo_is_btf(debuginfo) ? btf_types_start : dwarf_types_start)(debuginfo);
	return debuginfo->types->format;
}

static void *append(char **end, const void *items, size_t size)
{
	void *start = *end;
	if (size)
		memcpy(start, items, size);
	*end += size;
	return start;
}

struct function_variables *function_variables_copy(const struct function_variables *parts,
                                                   const struct link_range *ranges, size_t range_count)
{
	size_t scopes_size = parts->scopes.count * sizeof(struct scope);
	size_t variables_size = parts->variables.count * sizeof(struct variable);
	size_t locations_size = parts->locations.count * sizeof(struct location);
	size_t ranges_size = range_count * sizeof(*ranges);
	char *end =
		memory_resize(NULL, 1, sizeof(*parts) + scopes_size + variables_size + locations_size + ranges_size);
	struct function_variables *copy = append(&end, parts, sizeof(*parts));
	struct scope *scopes = append(&end, parts->scopes.items, scopes_size);
	copy->scopes.items = scopes;
	copy->variables.items = append(&end, parts->variables.items, variables_size);
	copy->locations.items = append(&end, parts->locations.items, locations_size);
	const struct link_range *moved = append(&end, ranges, ranges_size);
	for (size_t i = 0; i < copy->scopes.count; i++)
		scopes[i].ranges = moved + (scopes[i].ranges - ranges);
	return copy;
}

void function_variables_free(struct function_variables *variables)
{
	free(variables);
}

struct function_variables *debuginfo_read_variables(struct debuginfo *debuginfo, link_addr address)
{
	HOLD_LOCK(&debuginfo->lock);
	const struct type_format *format = format_of(debuginfo);
	return format->read_variables(debuginfo->types, address);
}

const struct prototype *debuginfo_prototype_at(struct debuginfo *debuginfo, link_addr entry)
{
	HOLD_LOCK(&debuginfo->lock);
	const struct type_format *format = format_of(debuginfo);
	return format->prototype_at(debuginfo->types, entry);
}

const struct prototype *debuginfo_prototype_named(struct debuginfo *debuginfo, link_addr user, const char *symbol)
{
	HOLD_LOCK(&debuginfo->lock);
	const struct type_format *format = format_of(debuginfo);
	return format->prototype_named(debuginfo->types, user, symbol);
}

const struct global *debuginfo_global_at(struct debuginfo *debuginfo, link_addr user, enum storage storage,
                                         uint64_t address)
{
	HOLD_LOCK(&debuginfo->lock);
	const struct type_format *format = format_of(debuginfo);
	return format->global_at(debuginfo->types, user, storage, address, false);
}

const struct global *debuginfo_global_in_code(struct debuginfo *debuginfo, link_addr user, enum storage storage,
                                              uint64_t address)
{
	HOLD_LOCK(&debuginfo->lock);
	const struct type_format *format = format_of(debuginfo);
	return format->global_at(debuginfo->types, user, storage, address, true);
}

const struct type *debuginfo_global_named(struct debuginfo *debuginfo, link_addr user, const char *symbol)
{
	HOLD_LOCK(&debuginfo->lock);
	const struct type_format *format = format_of(debuginfo);
	return format->global_named(debuginfo->types, user, symbol);
}

struct type_list debuginfo_records_near(struct debuginfo *debuginfo, link_addr user)
{
	HOLD_LOCK(&debuginfo->lock);
	const struct type_format *format = format_of(debuginfo);
	return format->records_near(debuginfo->types, user);
}

const struct type *debuginfo_record_named(struct debuginfo *debuginfo, const char *name)
{
	HOLD_LOCK(&debuginfo->lock);
	const struct type_format *format = format_of(debuginfo);
	return format->record_named(debuginfo->types, name);
}

bool typedef_is_wanted(const struct typedef_list *list, const char *name)
{
	const char *const *wanted = list->names;
	while (name && wanted && *wanted && strcmp(*wanted, name) != 0)
		wanted++;
	return name && (!wanted || *wanted);
}

void debuginfo_typedefs_near(struct debuginfo *debuginfo, link_addr user, const struct typedef_visitor *visitor)
{
	struct typedef_list list = {visitor->names};
	{
		HOLD_LOCK(&debuginfo->lock);
		const struct type_format *format = format_of(debuginfo);
		format->typedefs_near(debuginfo->types, user, &list);
	}
	VEC_EACH (alias, &list.found)
		if ((*alias)->kind == TYPE_TYPEDEF)
			visitor->take(visitor->context, *alias);
	VEC_FREE(&list.found);
}
