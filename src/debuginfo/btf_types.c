/* BTF's types and its index of names. */
#include "debuginfo/btf_types.h"

#include "base/hash.h"
#include "base/input_file.h"
#include "base/sort.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

static struct btf_types *types_of(const struct type_node *node)
{
	return (struct btf_types *)node->source;
}

static uint32_t id_of(const struct type_node *node)
{
	return (uint32_t)((const struct btf_slot *)node->key - types_of(node)->slots);
}

const char *btf_name_at(const struct btf_types *types, uint32_t offset)
{
	const char *name = btf__name_by_offset(types->btf, offset);
	return name && *name ? name : NULL;
}

static const struct type *read_type(struct btf_types *types, uint32_t id, unsigned depth);

static void set_target(struct type_node *node, enum type_kind kind, const char *name, const struct type *target)
{
	node->type.kind = kind;
	node->type.target = target;
	node->type.size = kind == TYPE_POINTER ? sizeof(uint64_t) : kind == TYPE_FUNCTION ? 0 : target->size;
	node->name = name;
}

static void set_array(struct type_node *node, const struct type *element, uint32_t count)
{
	set_target(node, TYPE_ARRAY, NULL, element);
	node->type.count = element->size <= UINT32_MAX >> 8 ? count : 0;
	node->type.size = node->type.count * element->size;
}

static const struct type *make_type(struct btf_types *types, uint32_t id, unsigned depth)
{
	const struct btf_type *raw = btf__type_by_id(types->btf, id);
	if (btf_is_type_tag(raw))
		return read_type(types, raw->type, depth + 1);
	struct type_node *node = type_node_new(&types->common.source, TYPE_VOID);
	node->key = &types->slots[id];
	node->name = btf_name_at(types, raw->name_off);
	node->type.size = raw->size;
	if (btf_is_int(raw) || btf_is_float(raw) || btf_is_any_enum(raw)) {
		node->type.kind = btf_is_int(raw) ? TYPE_INTEGER : btf_is_float(raw) ? TYPE_FLOAT : TYPE_ENUM;
	} else if (btf_is_composite(raw)) {
		node->type.kind = btf_is_union(raw) ? TYPE_UNION : TYPE_STRUCT;
	} else if (btf_is_fwd(raw)) {
		node->type = (struct type){.kind = btf_kflag(raw) ? TYPE_UNION : TYPE_STRUCT, .is_declaration = true};
	} else if (btf_is_array(raw)) {
		set_array(node, read_type(types, btf_array(raw)->type, depth + 1), btf_array(raw)->nelems);
	} else if (btf_is_ptr(raw)) {
		set_target(node, TYPE_POINTER, "*", read_type(types, raw->type, depth + 1));
	} else if (btf_is_mod(raw)) {
		const char *word = btf_is_const(raw) ? "const" : btf_is_volatile(raw) ? "volatile" : "__restrict";
		set_target(node, TYPE_QUALIFIED, word, read_type(types, raw->type, depth + 1));
	} else {
		set_target(node, btf_is_typedef(raw) ? TYPE_TYPEDEF : TYPE_FUNCTION, node->name,
		           read_type(types, raw->type, depth + 1));
	}
	return &node->type;
}

static bool is_type(const struct btf_type *raw)
{
	return btf_kind(raw) != BTF_KIND_UNKN && !btf_is_func(raw) && !btf_is_var(raw) && !btf_is_datasec(raw) &&
	       !btf_is_decl_tag(raw);
}

static const struct type *read_type(struct btf_types *types, uint32_t id, unsigned depth)
{
	if (id >= types->count || !is_type(btf__type_by_id(types->btf, id)))
		return type_void();
	struct btf_slot *slot = &types->slots[id];
	if (slot->type)
		return slot->type;
	if (slot->is_started || depth > TYPE_DEPTH_LIMIT) {
		struct debuginfo *debuginfo = types->common.debuginfo;
		notices_add(debuginfo->host.notices, NOTICE_WARNING,
		            "%s: a BTF type is defined by itself; it counts as void", debuginfo->path);
		return type_void();
	}
	slot->is_started = true;
	return slot->type = make_type(types, id, depth);
}

const struct type *btf_type_of(struct btf_types *types, uint32_t id)
{
	return read_type(types, id, 0);
}

static struct member read_member(struct btf_types *types, const struct btf_type *record, unsigned index)
{
	const struct btf_member *raw = &btf_members(record)[index];
	uint32_t bits = btf_member_bit_offset(record, index), bit_size = btf_member_bitfield_size(record, index);
	const struct type *type = btf_type_of(types, raw->type), *plain = type_strip(type);
	/* In the older encoding a bit-field is an integer type of its own. */
	if (!btf_kflag(record) && plain->kind == TYPE_INTEGER) {
		const struct btf_type *integer = btf__type_by_id(types->btf, id_of(type_node_of(plain)));
		bits += btf_int_offset(integer);
		bit_size = btf_int_bits(integer) == 8 * plain->size && bits % 8 == 0 ? 0 : btf_int_bits(integer);
	}
	return (struct member){btf_name_at(types, raw->name_off), type, bits / 8, bits % 8, (uint16_t)bit_size};
}

static void load_enumerators(struct btf_types *types, const struct btf_type *raw, struct type_parts *parts)
{
	struct enumerator *enumerators = ARENA_NEW(&types->common.source.arena, struct enumerator, btf_vlen(raw));
	parts->enumerators.items = enumerators;
	for (unsigned i = 0; i < btf_vlen(raw); i++) {
		bool is_wide = btf_is_enum64(raw);
		const char *name =
			btf_name_at(types, is_wide ? btf_enum64(raw)[i].name_off : btf_enum(raw)[i].name_off);
		int64_t value = is_wide ? (int64_t)btf_enum64_value(&btf_enum64(raw)[i]) : btf_enum(raw)[i].val;
		if (!is_wide && !btf_kflag(raw))
			value = (uint32_t)value;
		if (name)
			enumerators[parts->enumerators.count++] = (struct enumerator){name, value};
	}
}

static void load_parameters(struct btf_types *types, const struct btf_type *raw, struct type_parts *parts)
{
	unsigned count = btf_vlen(raw);
	parts->is_variadic = count && btf_params(raw)[count - 1].type == 0;
	const struct type **parameters = ARENA_NEW(&types->common.source.arena, const struct type *, count);
	parts->types = (struct type_list){parameters, count - parts->is_variadic};
	for (unsigned i = 0; i < parts->types.count; i++)
		parameters[i] = btf_type_of(types, btf_params(raw)[i].type);
}

static void load_parts(struct type_node *node, struct type_parts *parts)
{
	struct btf_types *types = types_of(node);
	const struct btf_type *raw = btf__type_by_id(types->btf, id_of(node));
	if (node->type.kind == TYPE_ENUM) {
		load_enumerators(types, raw, parts);
	} else if (node->type.kind == TYPE_FUNCTION) {
		load_parameters(types, raw, parts);
	} else {
		AUTO_VEC VEC(struct member) members = {0};
		for (unsigned i = 0; i < btf_vlen(raw); i++) {
			struct member member = read_member(types, raw, i);
			if (member.offset <= node->type.size)
				VEC_PUSH(&members, member);
		}
		parts->members = type_source_keep_members(node->source, members.items, members.count);
	}
}

static const char *qualified_name(struct type_node *node, bool *is_typedef)
{
	struct btf_types *types = types_of(node);
	uint32_t alias = types->slots[id_of(node)].naming_typedef;
	*is_typedef = alias != 0;
	return alias ? btf_name_at(types, btf__type_by_id(types->btf, alias)->name_off) : node->name;
}

static const struct type *find_definition(struct type_node *node)
{
	uint32_t id = node->name ? btf_find(types_of(node), BTF_RECORD_NAMES, node->name, strlen(node->name)) : 0;
	return id ? btf_type_of(types_of(node), id) : NULL;
}

static struct type_origin no_origin(__attribute__((unused)) struct type_node *node)
{
	return (struct type_origin){0};
}

uint32_t btf_find(const struct btf_types *types, enum btf_name_space space, const char *name, size_t length)
{
	uint64_t hash = hash_mix(hash_bytes(name, length), space);
	const struct btf_name_entry *entry = table_find(&types->names, &hash);
	return entry && !entry->is_ambiguous ? entry->id : 0;
}

static void index_name(struct btf_types *types, enum btf_name_space space, uint32_t name_offset, uint32_t id)
{
	const char *name = btf_name_at(types, name_offset);
	if (!name)
		return;
	uint64_t hash = hash_mix(hash_string(name), space);
	struct btf_name_entry *entry = table_add(&types->names, &hash, NULL);
	uint32_t first_own = types->base ? btf__type_cnt(types->base) : 0;
	/* A module's own names hide the kernel's. */
	if (!entry->id || (entry->id < first_own && id >= first_own))
		*entry = (struct btf_name_entry){hash, id, false};
	else /* The union holds a record's size, and a function's or variable's type. */
		entry->is_ambiguous |=
			btf__type_by_id(types->btf, entry->id)->type != btf__type_by_id(types->btf, id)->type;
}

static void index_typedef(struct btf_types *types, uint32_t id, const struct btf_type *raw)
{
	const struct btf_type *target = btf__type_by_id(types->btf, raw->type);
	if (!target || !(btf_is_composite(target) || btf_is_any_enum(target)) || btf_name_at(types, target->name_off) ||
	    types->slots[raw->type].naming_typedef)
		return;
	types->slots[raw->type].naming_typedef = id;
	if (btf_is_composite(target))
		index_name(types, BTF_RECORD_NAMES, raw->name_off, raw->type);
}

static void index_section(struct btf_types *types, uint32_t id, const struct btf_type *raw)
{
	const char *name = btf_name_at(types, raw->name_off);
	bool is_own = !types->base || id >= btf__type_cnt(types->base);
	for (unsigned i = 0; name && !strcmp(name, ".data..percpu") && i < btf_vlen(raw); i++) {
		const struct btf_var_secinfo *entry = &btf_var_secinfos(raw)[i];
		if (entry->type >= types->count || !btf_is_var(btf__type_by_id(types->btf, entry->type)))
			continue;
		types->slots[entry->type].is_per_cpu = true;
		if (is_own)
			VEC_PUSH(&types->per_cpu, (struct btf_per_cpu){entry->offset, entry->type});
	}
}

static void index_id(struct btf_types *types, uint32_t id)
{
	const struct btf_type *raw = btf__type_by_id(types->btf, id);
	if (btf_is_composite(raw))
		index_name(types, BTF_RECORD_NAMES, raw->name_off, id);
	else if (btf_is_func(raw) || btf_is_var(raw))
		index_name(types, btf_is_func(raw) ? BTF_FUNCTION_NAMES : BTF_VARIABLE_NAMES, raw->name_off, id);
	else if (btf_is_typedef(raw))
		index_typedef(types, id, raw);
	else if (btf_is_datasec(raw))
		index_section(types, id, raw);
}

/* libbpf 1.1 declares btf__new_split() but does not export it, so a module's data goes through a file in memory. */
static struct btf *parse_split(struct span bytes, struct btf *base)
{
	AUTO_CLOSE int descriptor = memfd_create("btf", MFD_CLOEXEC);
	if (descriptor < 0 || write(descriptor, bytes.bytes, bytes.size) != (ssize_t)bytes.size)
		return NULL;
	AUTO_FREE char *path = string_format("/proc/self/fd/%d", descriptor);
	return btf__parse_raw_split(path, base);
}

static struct btf *parse(struct span bytes, struct btf *base)
{
	errno = EFBIG;
	if (bytes.size > INT32_MAX)
		return NULL;
	return base ? parse_split(bytes, base) : btf__new(bytes.bytes, (uint32_t)bytes.size);
}

static void report_damage(struct type_node *node, const char *cause)
{
	struct debuginfo *debuginfo = types_of(node)->common.debuginfo;
	notices_add(debuginfo->host.notices, NOTICE_WARNING, "%s: its BTF is malformed, so some types are left out: %s",
	            debuginfo->path, cause);
}

static void silence_libbpf(void)
{
	libbpf_set_print(NULL);
}

void btf_types_load(struct btf_types *types)
{
	static pthread_once_t silenced = PTHREAD_ONCE_INIT;
	pthread_once(&silenced, silence_libbpf);
	struct debuginfo *debuginfo = types->common.debuginfo;
	types->common.source = (struct type_source){.lock = &debuginfo->lock,
	                                            .load_parts = load_parts,
	                                            .qualified_name = qualified_name,
	                                            .find_definition = find_definition,
	                                            .origin = no_origin,
	                                            .report_damage = report_damage};
	types->names = TABLE_OF(struct btf_name_entry, hash);
	if (debuginfo->base_btf.size)
		types->base = parse(debuginfo->base_btf, NULL);
	if (types->base || !debuginfo->base_btf.size)
		types->btf = parse(debuginfo->btf, types->base);
	if (!types->btf) {
		notices_add_error(debuginfo->host.notices, NOTICE_WARNING,
		                  error_cure(error_system(errno, "%s: cannot read its BTF", debuginfo->path),
		                             "give the kernel's BTF with --btf, or its DWARF with --vmlinux"));
		return;
	}
	types->count = btf__type_cnt(types->btf);
	types->slots = ARENA_NEW(&types->common.source.arena, struct btf_slot, types->count);
	for (uint32_t id = 1; id < types->count; id++)
		index_id(types, id);
	VEC_SORT_BY(&types->per_cpu, offset);
}
