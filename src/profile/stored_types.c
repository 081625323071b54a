#include "profile/stored_types.h"

#include <sys/param.h>

/* Spelling and hashing a type recurse. The readers of debug information never give one nearly so deep. */
enum { NESTING_LIMIT = 2048 };

struct stored_types {
	struct type_source source;
	pthread_mutex_t lock;
	struct stored_type {
		const struct type *type; /* NULL for a row that is a part of one. */
		uint32_t nesting;
	} of_row[];
};

static const struct type_row *row_of(const struct type_node *node)
{
	return node->key;
}

static const char *qualified_name(struct type_node *node, bool *is_typedef)
{
	*is_typedef = row_of(node)->is_named_by_typedef;
	return row_of(node)->qualified_name;
}

static const struct type *find_definition(__attribute__((unused)) struct type_node *node)
{
	return NULL;
}

static struct type_origin origin(struct type_node *node)
{
	return row_of(node)->origin;
}

const struct type *profile_type(const struct profile *profile, uint32_t type)
{
	return type == NO_ID ? NULL : profile->types->of_row[type].type;
}

static const struct type *type_or_void(const struct profile *profile, uint32_t type)
{
	return profile_type(profile, type) ?: type_void();
}

static struct member_list keep_members(const struct profile *profile, struct id_list ids, enum type_row_role role)
{
	AUTO_VEC VEC(struct member) members = {0};
	VEC_EACH (id, &ids) {
		const struct type_row *part = &profile->type_rows.items[*id];
		if (part->role != role)
			continue;
		VEC_PUSH(&members, part->member);
		VEC_LAST(&members)->name = part->name;
		VEC_LAST(&members)->type = type_or_void(profile, part->target);
		VEC_LAST(&members)->alignment = powerof2(part->alignment) ? part->alignment : 0;
	}
	return type_source_keep_members(&profile->types->source, members.items, members.count);
}

static const struct type_parts *make_parts(const struct profile *profile, const struct type_row *row)
{
	struct arena *arena = &profile->types->source.arena;
	AUTO_VEC VEC(const struct type *) types = {0};
	AUTO_VEC VEC(struct enumerator) enumerators = {0};
	VEC_EACH (id, &row->parts) {
		const struct type_row *part = &profile->type_rows.items[*id];
		if (part->role == ROW_TYPE)
			VEC_PUSH(&types, profile_type(profile, *id));
		else if (part->role == ROW_ENUMERATOR && part->name)
			VEC_PUSH(&enumerators, (struct enumerator){part->name, part->value});
	}
	struct type_parts *parts = ARENA_NEW(arena, struct type_parts, 1);
	*parts = (struct type_parts){
		.members = keep_members(profile, row->parts, ROW_MEMBER),
		.types = {arena_copy(arena, types.items, types.count, VEC_ITEM_SIZE(&types)), types.count},
		.enumerators = {arena_copy(arena, enumerators.items, enumerators.count, sizeof(struct enumerator)),
	                        enumerators.count},
		.traits = row->traits,
		.is_variadic = row->is_variadic,
		.is_unprototyped = row->is_unprototyped,
	};
	return parts;
}

static const struct type *make_type(const struct profile *profile, const struct type_row *row)
{
	struct type_node *node = type_node_new(&profile->types->source, row->type.kind);
	bool has_sign = row->type.kind == TYPE_POINTER || row->type.kind == TYPE_QUALIFIED;
	bool has_target = has_sign || row->target != NO_ID || row->type.kind == TYPE_ARRAY ||
	                  row->type.kind == TYPE_FUNCTION || row->type.kind == TYPE_TYPEDEF;
	node->type = row->type;
	node->type.target = has_target ? type_or_void(profile, row->target) : NULL;
	node->key = row;
	node->name = row->name || !has_sign ? row->name : "*";
	node->alignment = powerof2(row->alignment) ? row->alignment : 0;
	node->is_class = row->is_class;
	node->is_vector = row->is_vector;
	node->is_complex = row->is_complex;
	node->identity = row->identity;
	node->parts = node->stored_parts = make_parts(profile, row);
	struct member_list virtual_bases = keep_members(profile, row->parts, ROW_VIRTUAL_BASE);
	if (virtual_bases.count)
		node->virtual_bases =
			arena_copy(&profile->types->source.arena, &virtual_bases, 1, sizeof(virtual_bases));
	return &node->type;
}

static uint32_t nesting_of(const struct stored_types *types, const struct type_row *row)
{
	uint32_t deepest = row->target == NO_ID ? 0 : types->of_row[row->target].nesting;
	VEC_EACH (id, &row->parts)
		deepest = MAX(deepest, types->of_row[*id].nesting);
	return deepest + 1;
}

static bool make_steps(const struct profile *profile, struct answer_row *answer)
{
	struct field_step *steps = ARENA_NEW(&profile->types->source.arena, struct field_step, answer->steps.count);
	const struct type *parent = answer->attribution.type;
	answer->attribution.steps = steps;
	answer->attribution.step_count = (uint32_t)answer->steps.count;
	VEC_EACH (id, &answer->steps) {
		const struct step_row *row = &profile->steps.items[*id];
		if (!parent || row->member > type_members(parent).count || !profile_type(profile, row->type))
			return false;
		*steps = (struct field_step){row->member ? &type_members(parent).items[row->member - 1] : NULL,
		                             profile_type(profile, row->type), row->offset};
		parent = steps++->type;
	}
	return true;
}

static bool make_answer(const struct profile *profile, struct answer_row *answer)
{
	struct attribution *attribution = &answer->attribution;
	const struct type *type = attribution->type = profile_type(profile, answer->type);
	bool names_record = attribution->kind == ATTRIBUTION_FIELD || attribution->kind == ATTRIBUTION_NO_FIELD;
	if ((names_record || attribution->kind == ATTRIBUTION_SCALAR) != (type != NULL) ||
	    (names_record && !type_is_record(type)) ||
	    (attribution->kind == ATTRIBUTION_UNKNOWN && attribution->reason == REASON_NONE))
		return false;
	return answer->steps.count <= FIELD_DEPTH_LIMIT && make_steps(profile, answer);
}

struct error *stored_types_make(struct profile *profile)
{
	stored_types_free(profile->types);
	struct stored_types *types = profile->types =
		memory_zeroed(1, sizeof(*types) + profile->type_rows.count * sizeof(struct stored_type));
	pthread_mutex_init(&types->lock, NULL);
	types->source = (struct type_source){&types->lock, .qualified_name = qualified_name,
	                                     .find_definition = find_definition, .origin = origin};
	for (size_t i = 0; i < profile->type_rows.count; i++) {
		const struct type_row *row = &profile->type_rows.items[i];
		types->of_row[i].nesting = nesting_of(types, row);
		if (types->of_row[i].nesting > NESTING_LIMIT)
			return error_new("types are nested more than %d deep", NESTING_LIMIT);
		if (row->role == ROW_TYPE)
			types->of_row[i].type = make_type(profile, row);
	}
	VEC_EACH (answer, &profile->answers)
		if (!make_answer(profile, answer))
			return error_new("the access to '%s' does not fit its type", answer->attribution.name);
	return NULL;
}

void stored_types_free(struct stored_types *types)
{
	if (!types)
		return;
	arena_free(&types->source.arena);
	pthread_mutex_destroy(&types->lock);
	free(types);
}
