#include "base/hash.h"
#include "base/lock.h"
#include "base/vec.h"
#include "types/source.h"

#include <stdatomic.h>

static const struct type_parts no_parts;

const struct type *type_void(void)
{
	static const struct type_names names = {"void", "void"};
	static struct type_node node = {
		.name = "void", .parts = &no_parts, .names = &names, .resolved = &node.type, .identity = 1};
	return &node.type;
}

struct type_node *type_node_new(struct type_source *source, enum type_kind kind)
{
	struct type_node *node = ARENA_NEW(&source->arena, struct type_node, 1);
	node->source = source;
	node->type.kind = kind;
	return node;
}

/* A type's target is made before the type is, so chains of targets have no cycles. */
const struct type *type_strip(const struct type *type)
{
	while (type->kind == TYPE_TYPEDEF || type->kind == TYPE_QUALIFIED)
		type = type->target;
	return type;
}

static const struct type *find_own_definition(struct type_node *node)
{
	HOLD_LOCK(node->source->lock);
	return node->source->find_definition(node);
}

static const struct type *find_definition(const struct type *declaration)
{
	struct type_node *node = type_node_of(declaration);
	const struct type *definition = find_own_definition(node);
	if (!definition && node->source->find_elsewhere)
		definition = node->source->find_elsewhere(node);
	node->resolved = definition ? definition : declaration;
	return node->resolved;
}

const struct type *type_follow(const struct type *type)
{
	struct type_node *node = type_node_of(type);
	const struct type *resolved = atomic_load_explicit(&node->resolved, memory_order_acquire);
	if (resolved)
		return resolved;
	if (type->is_declaration)
		return find_definition(type);
	resolved = type_resolve(type_strip(type));
	atomic_store_explicit(&node->resolved, resolved, memory_order_release);
	return resolved;
}

static int compare_members(const void *left, const void *right)
{
	const struct member *a = *(const struct member *const *)left, *b = *(const struct member *const *)right;
	if (a->offset != b->offset)
		return COMPARE(a->offset, b->offset);
	return a->bit_offset != b->bit_offset ? COMPARE(a->bit_offset, b->bit_offset) : COMPARE(a, b);
}

struct member_list type_source_keep_members(struct type_source *source, struct member *members, size_t count)
{
	AUTO_VEC VEC(const struct member *) order = {0};
	for (size_t i = 0; i < count; i++)
		VEC_PUSH(&order, &members[i]);
	VEC_SORT(&order, compare_members);
	struct member *kept = ARENA_NEW(&source->arena, struct member, count);
	for (size_t i = 0; i < count; i++)
		kept[i] = *order.items[i];
	return (struct member_list){kept, count};
}

const struct type_parts *type_stored_parts_locked(const struct type *type)
{
	struct type_node *node = type_node_of(type);
	if (node->stored_parts)
		return node->stored_parts;
	struct type_parts *parts = ARENA_NEW(&node->source->arena, struct type_parts, 1);
	if (!type->is_declaration && (type_is_record(type) || type->kind == TYPE_FUNCTION || type->kind == TYPE_ENUM))
		node->source->load_parts(node, parts);
	node->stored_parts = parts;
	return parts;
}

const struct type_parts *type_parts_locked(const struct type *type)
{
	struct type_node *node = type_node_of(type);
	if (node->parts)
		return node->parts;
	bool is_endless = type_nests_endlessly_locked(type);
	if (is_endless)
		node->source->report_damage(node, "a struct contains itself");
	node->parts = is_endless ? &no_parts : node->stored_parts;
	return node->parts;
}

const struct type_parts *type_parts(const struct type *type)
{
	struct type_node *node = type_node_of(type);
	const struct type_parts *parts = atomic_load_explicit(&node->parts, memory_order_acquire);
	if (parts)
		return parts;
	HOLD_LOCK(node->source->lock);
	return type_parts_locked(type);
}

struct member_list type_members(const struct type *record)
{
	return type_parts(record)->members;
}

struct type_list type_arguments(const struct type *record)
{
	return type_is_record(record) ? type_parts(record)->types : (struct type_list){0};
}

struct type_list type_parameters(const struct type *function)
{
	return function->kind == TYPE_FUNCTION ? type_parts(function)->types : (struct type_list){0};
}

struct enumerator_list type_enumerators(const struct type *enumeration)
{
	return type_parts(enumeration)->enumerators;
}

struct record_traits type_traits(const struct type *record)
{
	struct record_traits traits = type_parts(record)->traits;
	traits.alignment = type_node_of(record)->alignment;
	return traits;
}

struct type_origin type_declared_at(const struct type *type)
{
	struct type_node *node = type_node_of(type);
	if (!node->source)
		return (struct type_origin){0};
	HOLD_LOCK(node->source->lock);
	return node->source->origin(node);
}

/* What every unit and compiler agrees on: not a number's spelling, nor whether a record is defined. */
static uint64_t hash_outline(const struct type *type)
{
	uint64_t hash = 0;
	for (type = type_strip(type); type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY;
	     type = type_strip(type->target))
		hash = hash_mix(hash_mix(hash, type->kind), type->count);
	if (!type_is_record(type))
		return hash_mix(hash_mix(hash, type->kind), type->kind == TYPE_ENUM ? 0 : type->size);
	const char *tag = type_tag(type) ? type_tag(type) : "";
	return hash_mix(hash, hash_bytes(tag, strcspn(tag, "<")));
}

static uint64_t hash_layout(const struct type *record, unsigned *budget)
{
	uint64_t hash = record->size;
	VEC_EACH (member, &type_parts_locked(record)->members) {
		if (member->name && !member->is_vtable_pointer)
			hash = hash_mix(hash, hash_string(member->name));
		hash = hash_mix(hash, member->offset << 19 ^ member->bit_size << 3 ^ member->bit_offset);
		hash = hash_mix(hash, member->is_vtable_pointer ? 0 : hash_outline(member->type));
		const struct type *inner = type_strip(member->type);
		if (type_is_record(inner) && !type_tag(inner) && *budget) {
			--*budget;
			hash = hash_mix(hash, hash_layout(inner, budget));
		}
	}
	return hash;
}

static uint64_t hash_name(struct type_node *node)
{
	bool is_typedef = false;
	const char *name = node->source->qualified_name(node, &is_typedef);
	return name ? hash_string(name) : 0;
}

uint64_t type_identity_locked(const struct type *type)
{
	struct type_node *node = type_node_of(type);
	if (node->identity)
		return node->identity;
	unsigned budget = TYPE_DEPTH_LIMIT;
	uint64_t hash = hash_mix(type->kind, type->size);
	if (type_is_record(type))
		hash = hash_mix(hash_mix(hash, hash_name(node)), hash_layout(type, &budget));
	else if (type->kind == TYPE_ENUM || type->kind == TYPE_INTEGER || type->kind == TYPE_FLOAT)
		hash = hash_mix(hash, hash_name(node));
	else if (type->target) {
		/* A pointer is one type whether or not the unit defines what it points to. */
		const struct type *target = type_strip(type->target);
		hash = hash_mix(hash, type_is_record(target) ? hash_name(type_node_of(target))
		                                             : type_identity_locked(target));
	}
	node->identity = hash | 1;
	return node->identity;
}

uint64_t type_identity(const struct type *type)
{
	struct type_node *node = type_node_of(type);
	uint64_t identity = atomic_load_explicit(&node->identity, memory_order_relaxed);
	if (identity)
		return identity;
	HOLD_LOCK(node->source->lock);
	return type_identity_locked(type);
}

const char *type_tag(const struct type *type)
{
	return type_is_record(type) || type->kind == TYPE_ENUM ? type_node_of(type)->name : NULL;
}

bool type_is_reference(const struct type *type)
{
	return type->kind == TYPE_POINTER && type_node_of(type)->name && type_node_of(type)->name[0] == '&';
}
