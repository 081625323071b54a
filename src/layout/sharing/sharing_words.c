/* Names the objects in a shared line, and says how to end the sharing. */
#include "base/compare_text.h"
#include "image/own_code.h"
#include "layout/sharing/sharing_lines.h"

#include <inttypes.h>

/* "ports[2].rx" is the field "rx" of the object "ports[2]". */
static struct shared_object object_in_global(struct arena *arena, const char *name, const struct type *type,
                                             uint64_t offset, uint32_t width)
{
	struct shared_object object = {name, name, .type = type_resolve(type)};
	for (unsigned depth = 0; object.type->kind == TYPE_ARRAY && depth < TYPE_DEPTH_LIMIT; depth++) {
		object.type = type_resolve(object.type->target);
		if (!object.type->size)
			break;
		object.name = arena_format(arena, "%s[%" PRIu64 "]", object.name, offset / object.type->size);
		offset %= object.type->size;
	}
	object.type_name = type_name(object.type);
	struct field_path path;
	if (type_is_record(object.type) &&
	    field_find(object.type, offset, &(struct field_hint){.width = width}, &path)) {
		AUTO_FREE char *field = field_path_text(&path, true);
		object.field = arena_string(arena, field);
	}
	return object;
}

static struct shared_object object_in_heap(struct arena *arena, const struct line_access *access,
                                           const struct attribution *attribution)
{
	bool is_typed = attribution_is_typed(attribution);
	const char *site = allocation_label(access->allocation, arena);
	const char *type = is_typed ? attribution->name : access->allocation->type_name;
	uint64_t start = access->address.value - (attribution->kind == ATTRIBUTION_FIELD ? attribution->offset : 0);
	return (struct shared_object){arena_format(arena, "%s at %#" PRIx64 " from %s", type ?: "data", start, site),
	                              NULL,
	                              type,
	                              attribution->field,
	                              attribution->type,
	                              site,
	                              access->object};
}

struct shared_object shared_object_of(const struct profile *profile, struct arena *arena,
                                      const struct line_access *access)
{
	const struct attribution *attribution = profile_answer(profile, access->key.site->answer);
	const struct accessed_global *global = access->global;
	uint64_t offset = access->global_offset;
	if (global && profile_type(profile, global->type))
		return object_in_global(arena, global->name, profile_type(profile, global->type), offset,
		                        access->width);
	if (global)
		return (struct shared_object){offset ? arena_format(arena, "%s+%#" PRIx64, global->name, offset)
		                                     : global->name,
		                              global->name};
	if (access->allocation && access->allocation->function)
		return object_in_heap(arena, access, attribution);
	if (!attribution_is_typed(attribution))
		return (struct shared_object){arena_format(arena, "%#" PRIx64, access->address.value)};
	uint64_t start = access->address.value - (attribution->kind == ATTRIBUTION_FIELD ? attribution->offset : 0);
	return (struct shared_object){arena_format(arena, "%s at %#" PRIx64, attribution->name, start), NULL,
	                              attribution->name, attribution->field, attribution->type};
}

static const char *alignment_text(struct sharing *sharing, const struct shared_object *object)
{
	enum type_language language = object->type ? object->type->language : LANGUAGE_C;
	if (language == LANGUAGE_GO)
		return arena_format(&sharing->arena, "a field `_ [%u]byte` before it", sharing->line_size);
	if (language == LANGUAGE_RUST)
		return arena_format(&sharing->arena, "a #[repr(align(%u))] wrapper", sharing->line_size);
	return arena_format(&sharing->arena, "%s(%u)", language == LANGUAGE_CXX ? "alignas" : "_Alignas",
	                    sharing->line_size);
}

static bool same_users(struct sharing_users a, struct sharing_users b)
{
	for (size_t i = 0; i < a.count && a.count == b.count; i++)
		if (a.items[i].id != b.items[i].id)
			return false;
	return a.count == b.count;
}

/* The first use that belongs on another line than the first of all. */
static size_t first_to_move(const struct sharing_finding *finding)
{
	const struct sharing_use *uses = finding->uses.items;
	for (size_t i = 1; i < finding->uses.count; i++)
		if (uses[i].offset != uses->offset &&
		    (uses[i].writes != uses->writes || !same_users(uses[i].users, uses->users)))
			return i;
	return finding->uses.count - 1;
}

static bool are_elements_of_one_array(const char *field, const char *other)
{
	size_t length = strcspn(field, "[");
	return field[length] && strncmp(field, other, length + 1) == 0 &&
	       strtoull(field + length + 1, NULL, 10) != strtoull(other + length + 1, NULL, 10);
}

static const char *element_fix(struct sharing *sharing, const char *array, const char *alignment)
{
	return arena_format(&sharing->arena,
	                    "Give each thread's element of %.*s a cache line of its own: make it a struct whose first "
	                    "member has %s. "
	                    "Or work in a local variable, and store the result once.",
	                    (int)strcspn(array, "["), array, alignment);
}

/* What moves is the member at which the two paths part: "tail" of "head._M_i" and "tail._M_i". */
static const char *field_fix(struct sharing *sharing, const struct shared_object *stays,
                             const struct shared_object *moves, const char *allocation)
{
	int common = 0;
	for (int i = 0; stays->field[i] && stays->field[i] == moves->field[i]; i++)
		common = stays->field[i] == '.' ? i + 1 : common;
	const char *holder =
		common ? arena_format(&sharing->arena, "the type of %.*s", common - 1, moves->field) : moves->type_name;
	return arena_format(&sharing->arena, "Move %.*s to another cache line than %.*s: declare it with %s in %s%s.",
	                    common + (int)strcspn(moves->field + common, ".["), moves->field,
	                    common + (int)strcspn(stays->field + common, ".["), stays->field,
	                    alignment_text(sharing, moves), holder, allocation);
}

static const char *allocation_fix(struct sharing *sharing, const struct shared_object *object)
{
	bool is_own =
		object->type && type_is_record(object->type) && !is_system_header(type_declared_at(object->type).file);
	const char *declaration = is_own ? arena_format(&sharing->arena, "declare the first member of %s with %s, and ",
	                                                object->type_name, alignment_text(sharing, object))
	                                 : "";
	return arena_format(&sharing->arena, "In %s, %sallocate a multiple of %u bytes, aligned to %u.", object->site,
	                    declaration, sharing->line_size, sharing->line_size);
}

static const char *false_sharing_fix(struct sharing *sharing, const struct shared_object *stays,
                                     const struct shared_object *moves)
{
	struct arena *arena = &sharing->arena;
	const char *alignment = alignment_text(sharing, moves);
	const char *allocation = moves->global ? "" : ", and allocate it with that alignment";
	if (same_text(stays->name, moves->name) && stays->field && moves->field) {
		if (are_elements_of_one_array(stays->field, moves->field))
			return element_fix(sharing, moves->field, alignment);
		return field_fix(sharing, stays, moves, allocation);
	}
	if (stays->site && moves->site && stays->start.value != moves->start.value)
		return arena_format(arena, "The allocator put two objects in one cache line. %s%s%s",
		                    allocation_fix(sharing, stays), same_text(stays->site, moves->site) ? "" : " ",
		                    same_text(stays->site, moves->site) ? "" : allocation_fix(sharing, moves));
	if (stays->global && moves->global && !same_text(stays->global, moves->global))
		return arena_format(arena, "Keep the variables apart: declare both %s and %s with %s.", stays->global,
		                    moves->global, alignment);
	if (moves->type && type_is_record(moves->type) && !is_system_header(type_declared_at(moves->type).file))
		return arena_format(arena,
		                    "Give each %s (%" PRIu64
		                    " bytes) cache lines of its own: declare its first member with %s%s.",
		                    moves->type_name, moves->type->size, alignment, allocation);
	if (moves->type)
		return element_fix(sharing, moves->global ? moves->global : moves->type_name, alignment);
	return arena_format(arena,
	                    "Keep each thread's data %u bytes from the others', with %s or padding. With debug "
	                    "information (-g) the fields get names.",
	                    sharing->line_size, alignment);
}

const char *sharing_fix(struct sharing *sharing, const struct sharing_finding *finding,
                        const struct shared_object *objects)
{
	if (finding->kind == SHARING_FALSE)
		return false_sharing_fix(sharing, objects, &objects[first_to_move(finding)]);
	if (finding->lock)
		return arena_format(&sharing->arena,
		                    "The threads contend for the lock, so padding cannot help. Take it less often or "
		                    "for less time, or split the data that it guards into parts with a lock each.%s",
		                    finding->callers.count ? ""
		                                           : " Record with --call-graph dwarf to see who takes it.");
	return arena_format(&sharing->arena,
	                    "The threads use the same bytes, so padding cannot help. Give each thread its own copy of "
	                    "%s and combine the "
	                    "copies when they are read, or write less often.",
	                    finding->fields);
}
