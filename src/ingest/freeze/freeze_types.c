/* Types, answers and typedefs. A record is copied with what it holds by value; those that it points to become
 * declarations, so a copy stays small and has no cycles. */
#include "debuginfo/unit_origin.h"
#include "debuginfo/variables.h"
#include "ingest/freeze/freezer.h"

enum extent {
	COPY_DECLARATION,
	COPY_POINTEE, /* A declaration, but for a record that has no name to declare. */
	COPY_OUTLINE, /* A record's name, size and identity. */
	COPY_LAYOUT,
};

/* Well past the nesting that type_members() allows. Only pointers to functions that return such pointers go on. */
enum { COPY_DEPTH_LIMIT = 1200 };

typedef VEC(uint32_t) id_vector;

static uint32_t copy_type(struct freezer *freezer, const struct type *type, enum extent extent, unsigned depth);

static void copy_members(struct freezer *freezer, struct member_list members, enum type_row_role role, unsigned depth,
                         id_vector *parts)
{
	VEC_EACH (member, &members) {
		struct type_row row = {role, copy_type(freezer, member->type, COPY_LAYOUT, depth + 1), member->name,
		                       member->alignment, .member = *member};
		VEC_PUSH(parts, profile_add(freezer->profile, TABLE_TYPE_ROWS, &row));
	}
}

static void copy_parts(struct freezer *freezer, const struct type *type, unsigned depth, struct type_row *row,
                       id_vector *ids)
{
	const struct type_parts *parts = type_parts(type);
	row->traits = parts->traits;
	row->is_variadic = parts->is_variadic;
	row->is_unprototyped = parts->is_unprototyped;
	copy_members(freezer, parts->members, ROW_MEMBER, depth, ids);
	copy_members(freezer, type_virtual_bases(type), ROW_VIRTUAL_BASE, depth, ids);
	VEC_EACH (inner, &parts->types)
		VEC_PUSH(ids, copy_type(freezer, *inner, COPY_DECLARATION, depth + 1));
	VEC_EACH (enumerator, &parts->enumerators) {
		struct type_row constant = {ROW_ENUMERATOR, NO_ID, enumerator->name, .value = enumerator->value};
		VEC_PUSH(ids, profile_add(freezer->profile, TABLE_TYPE_ROWS, &constant));
	}
	if (type->kind != TYPE_FUNCTION)
		row->origin = type_declared_at(type);
	row->parts = (struct id_list){ids->items, ids->count};
}

static enum extent extent_of_target(const struct type *type, enum extent extent)
{
	if (type->kind == TYPE_POINTER)
		return extent == COPY_LAYOUT || extent == COPY_POINTEE ? COPY_POINTEE : COPY_DECLARATION;
	if (type->kind == TYPE_FUNCTION || (type->kind == TYPE_TYPEDEF && extent == COPY_POINTEE))
		return COPY_DECLARATION;
	return extent;
}

static struct type_row row_of(const struct type *type)
{
	const struct type_node *node = type_node_of(type);
	struct type_row row = {ROW_TYPE,
	                       NO_ID,
	                       node->name,
	                       node->alignment,
	                       *type,
	                       .is_class = node->is_class,
	                       .is_vector = node->is_vector,
	                       .is_complex = node->is_complex};
	if (type_specifier(type) == type) {
		row.qualified_name = type_bare_name(type);
		row.is_named_by_typedef = strcmp(type_name(type), row.qualified_name) == 0;
	}
	return row;
}

static uint32_t copy_type(struct freezer *freezer, const struct type *type, enum extent extent, unsigned depth)
{
	type = depth < COPY_DEPTH_LIMIT ? type : type_void();
	if (extent == COPY_POINTEE && !type->target)
		extent = type_tag(type) || type->is_declaration ? COPY_DECLARATION : COPY_LAYOUT;
	if (type->is_declaration && extent >= COPY_OUTLINE)
		type = type_resolve(type);
	struct frozen_key known = {type, TABLE_TYPE_ROWS, extent};
	uint32_t id;
	if (freezer_knows(freezer, known, &id))
		return id;
	struct type_row row = row_of(type);
	AUTO_VEC id_vector parts = {0};
	if (type->target) {
		row.target = copy_type(freezer, type->target, extent_of_target(type, extent), depth + 1);
		if (type->kind == TYPE_TYPEDEF || type->kind == TYPE_QUALIFIED)
			row.type.size = freezer->profile->type_rows.items[row.target].type.size;
	}
	if (type_is_record(type) && (extent == COPY_DECLARATION || type->is_declaration)) {
		row.type.is_declaration = true;
		row.type.size = row.alignment = 0;
	} else if (type_is_record(type)) {
		row.identity = type_identity(type);
	}
	bool has_parts = type_is_record(type) || type->kind == TYPE_ENUM;
	if (type->kind == TYPE_FUNCTION || (has_parts && extent == COPY_LAYOUT && !type->is_declaration))
		copy_parts(freezer, type, depth, &row, &parts);
	return freezer_remember(freezer, known, profile_add(freezer->profile, TABLE_TYPE_ROWS, &row));
}

static bool copies_layouts(const struct freezer *freezer)
{
	return freezer->ingest->wants.layouts || freezer->needs_layouts;
}

uint32_t freeze_type(struct freezer *freezer, const struct type *type)
{
	return type ? copy_type(freezer, type, copies_layouts(freezer) ? COPY_LAYOUT : COPY_OUTLINE, 0) : NO_ID;
}

static uint32_t freeze_step(struct freezer *freezer, const struct field_step *step, uint32_t member)
{
	struct frozen_key known = {step->member ? (const void *)step->member : step->type, TABLE_STEPS, step->offset};
	uint32_t id;
	if (freezer_knows(freezer, known, &id))
		return id;
	struct step_row row = {freeze_type(freezer, step->type), member, step->offset};
	return freezer_remember(freezer, known, profile_add(freezer->profile, TABLE_STEPS, &row));
}

uint32_t freeze_attribution(struct freezer *freezer, const struct attribution *attribution)
{
	uint32_t steps[FIELD_DEPTH_LIMIT];
	struct answer_row row = {freeze_type(freezer, attribution->type), {steps}, *attribution};
	const struct type *parent = attribution->type;
	while (copies_layouts(freezer) && row.steps.count < attribution->step_count) {
		const struct field_step *step = &attribution->steps[row.steps.count];
		struct member_list members = type_members(parent);
		size_t member = step->member ? (size_t)(step->member - members.items) + 1 : 0;
		if (member > members.count)
			break;
		steps[row.steps.count++] = freeze_step(freezer, step, (uint32_t)member);
		parent = step->type;
	}
	/* These point into the live binary. */
	row.attribution.variable = NULL;
	return profile_add(freezer->profile, TABLE_ANSWERS, &row);
}

struct typedef_search {
	struct profile *profile;
	struct table records; /* The bare names of those with a definition. */
};

static void keep_typedef(void *context, const struct type *alias)
{
	struct typedef_search *search = context;
	const struct type *record = type_strip(alias);
	const char *name =
		type_is_record(record) ? intern_string(&search->profile->texts, type_bare_name(record)) : NULL;
	if (name && table_find(&search->records, &name) && strcmp(name, type_node_of(alias)->name) != 0)
		profile_add(search->profile, TABLE_TYPEDEFS, &(struct typedef_row){type_node_of(alias)->name, name});
}

/* A typedef is in the unit of some code that uses its record, so one unit is tried for each type. */
void freeze_typedefs(struct freezer *freezer)
{
	const struct profile_wants *wants = &freezer->ingest->wants;
	if (!wants->types || (!wants->all_typedefs && !wants->typedefs))
		return;
	struct typedef_search search = {freezer->profile, {sizeof(char *), sizeof(char *)}};
	VEC_EACH (row, &freezer->profile->type_rows)
		if (row->identity)
			table_add(&search.records, &row->qualified_name, NULL);
	AUTO_TABLE struct table tried = {sizeof(struct frozen_key), sizeof(struct frozen_key)};
	VEC_EACH (site, &freezer->ingest->sites) {
		const struct type *type = site->attribution->type;
		bool is_new = false;
		if (type && type_is_record(type))
			table_add(&tried, &(struct frozen_key){NULL, 0, type_identity(type)}, &is_new);
		struct debuginfo *debuginfo = is_new ? image_debuginfo(site->image) : NULL;
		if (debuginfo)
			table_add(&tried,
			          &(struct frozen_key){debuginfo,
			                               (uintptr_t)debuginfo_origin_at(debuginfo, site->charged).name},
			          &is_new);
		if (debuginfo && is_new)
			debuginfo_typedefs_near(debuginfo, site->charged,
			                        &(struct typedef_visitor){wants->typedefs, keep_typedef, &search});
	}
	table_free(&search.records);
}
