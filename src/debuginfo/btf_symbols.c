/* Prototypes and variables from BTF, which knows them by name: the symbol table gives their addresses. */
#include "debuginfo/btf_types.h"
#include "elf/symbol_suffix.h"

static struct btf_types *btf_of(struct debuginfo_types *common)
{
	return (struct btf_types *)common;
}

static const struct prototype *read_prototype(struct btf_types *types, const struct btf_type *function)
{
	const struct type *type = btf_type_of(types, function->type);
	const struct btf_type *raw = btf__type_by_id(types->btf, function->type);
	if (type->kind != TYPE_FUNCTION || !btf_is_func_proto(raw))
		return NULL;
	struct type_list listed = type_parts_locked(type)->types;
	struct parameter *parameters = ARENA_NEW(&types->common.source.arena, struct parameter, listed.count);
	for (size_t i = 0; i < listed.count; i++)
		parameters[i] = (struct parameter){btf_name_at(types, btf_params(raw)[i].name_off), listed.items[i],
		                                   NO_PARAMETER_REGISTER};
	struct prototype prototype = {btf_name_at(types, function->name_off), type->target, parameters, listed.count};
	return arena_copy(&types->common.source.arena, &prototype, 1, sizeof(prototype));
}

static const struct prototype *prototype_named(struct debuginfo_types *common, __attribute__((unused)) link_addr user,
                                               const char *symbol)
{
	struct btf_types *types = btf_of(common);
	uint32_t id = btf_find(types, BTF_FUNCTION_NAMES, symbol, length_before_renaming(symbol));
	if (id && !types->slots[id].prototype)
		types->slots[id].prototype = read_prototype(types, btf__type_by_id(types->btf, id));
	return id ? types->slots[id].prototype : NULL;
}

static const struct symbol *function_at(struct debuginfo_types *common, link_addr address)
{
	return common->debuginfo->host.function_at(common->debuginfo->host.context, address);
}

static const struct prototype *prototype_at(struct debuginfo_types *common, link_addr entry)
{
	const struct symbol *symbol = function_at(common, entry);
	return symbol && symbol->range.start.value == entry.value ? prototype_named(common, entry, symbol->name) : NULL;
}

/* Its parameters, without locations. */
static struct function_variables *read_variables(struct debuginfo_types *common, link_addr address)
{
	const struct symbol *symbol = function_at(common, address);
	const struct prototype *prototype = symbol ? prototype_named(common, address, symbol->name) : NULL;
	if (!prototype)
		return NULL;
	AUTO_VEC VEC(struct variable) variables = {0};
	for (size_t i = 0; i < prototype->parameter_count; i++) {
		const struct parameter *parameter = &prototype->parameters[i];
		VEC_PUSH(&variables,
		         (struct variable){parameter->name ? parameter->name : "(unnamed)", parameter->type, 0, true});
	}
	struct scope scope = {prototype->name, prototype->return_type, NULL, &symbol->range, 1, NO_SCOPE};
	struct function_variables parts = {{&scope, 1}, {variables.items, variables.count}};
	return function_variables_copy(&parts, &symbol->range, 1);
}

static const struct type *global_named(struct debuginfo_types *common, __attribute__((unused)) link_addr user,
                                       const char *symbol)
{
	struct btf_types *types = btf_of(common);
	uint32_t id = btf_find(types, BTF_VARIABLE_NAMES, symbol, length_before_renaming(symbol));
	return id ? btf_type_of(types, btf__type_by_id(types->btf, id)->type) : NULL;
}

/* The variable that starts last before the address, or 0. Its symbol may be missing or have an alias's name. */
static uint32_t per_cpu_variable_at(struct btf_types *types, uint64_t address, uint64_t *start)
{
	const struct debuginfo_host *host = &types->common.debuginfo->host;
	struct link_range area = types->per_cpu.count ? host->per_cpu_area(host->context) : (struct link_range){0};
	const struct btf_per_cpu *variable = link_range_has(area, (link_addr){address})
	                                             ? VEC_FLOOR(&types->per_cpu, offset, address - area.start.value)
	                                             : NULL;
	*start = variable ? area.start.value + variable->offset : 0;
	return variable ? variable->id : 0;
}

static const struct global *global_at(struct debuginfo_types *common, __attribute__((unused)) link_addr user,
                                      enum storage storage, uint64_t address, __attribute__((unused)) bool is_in_code)
{
	struct btf_types *types = btf_of(common);
	const struct debuginfo_host *host = &common->debuginfo->host;
	if (storage == STORAGE_THREAD)
		return NULL;
	const struct symbol *symbol = host->data_at(host->context, (link_addr){address});
	uint32_t id =
		symbol ? btf_find(types, BTF_VARIABLE_NAMES, symbol->name, length_before_renaming(symbol->name)) : 0;
	uint64_t start = id ? symbol->range.start.value : 0;
	id = id ? id : per_cpu_variable_at(types, address, &start);
	const struct btf_type *variable = id ? btf__type_by_id(types->btf, id) : NULL;
	if (!variable || !btf_name_at(types, variable->name_off))
		return NULL;
	struct btf_global *cached = table_add(&types->globals, &start, NULL);
	if (!cached->global) {
		struct global global = {btf_name_at(types, variable->name_off), btf_type_of(types, variable->type),
		                        types->slots[id].is_per_cpu ? STORAGE_PER_CPU : STORAGE_STATIC, start};
		cached->global = arena_copy(&common->source.arena, &global, 1, sizeof(global));
	}
	/* kallsyms has no sizes, so a symbol may reach past its variable. */
	uint64_t size = cached->global->type->size;
	return !size || address - start < size ? cached->global : NULL;
}

static struct type_list records_near(struct debuginfo_types *common, __attribute__((unused)) link_addr user)
{
	struct btf_types *types = btf_of(common);
	if (types->records.items)
		return types->records;
	AUTO_VEC VEC(const struct type *) records = {0};
	for (uint32_t id = 1; id < types->count; id++)
		if (btf_is_composite(btf__type_by_id(types->btf, id)))
			VEC_PUSH(&records, btf_type_of(types, id));
	types->records.items = arena_copy(&common->source.arena, records.items, records.count, VEC_ITEM_SIZE(&records));
	types->records.count = records.count;
	return types->records;
}

static const struct type *record_named(struct debuginfo_types *common, const char *name)
{
	uint32_t id = btf_find(btf_of(common), BTF_RECORD_NAMES, name, strlen(name));
	return id ? btf_type_of(btf_of(common), id) : NULL;
}

static void typedefs_near(struct debuginfo_types *common, __attribute__((unused)) link_addr user,
                          struct typedef_list *list)
{
	struct btf_types *types = btf_of(common);
	for (uint32_t id = 1; types->btf && id < btf__type_cnt(types->btf); id++) {
		const struct btf_type *type = btf__type_by_id(types->btf, id);
		if (btf_is_typedef(type) && typedef_is_wanted(list, btf__name_by_offset(types->btf, type->name_off)))
			VEC_PUSH(&list->found, btf_type_of(types, id));
	}
}

static void btf_types_free(struct debuginfo_types *common)
{
	struct btf_types *types = btf_of(common);
	btf__free(types->btf);
	btf__free(types->base);
	table_free(&types->names);
	table_free(&types->globals);
	VEC_FREE(&types->per_cpu);
	arena_free(&common->source.arena);
	free(types);
}

void btf_types_start(struct debuginfo *debuginfo)
{
	static const struct type_format format = {
		.read_variables = read_variables,
		.prototype_at = prototype_at,
		.prototype_named = prototype_named,
		.global_at = global_at,
		.global_named = global_named,
		.records_near = records_near,
		.record_named = record_named,
		.typedefs_near = typedefs_near,
	};
	struct btf_types *types = memory_zeroed(1, sizeof(*types));
	types->common.debuginfo = debuginfo;
	types->common.format = &format;
	types->globals = TABLE_OF(struct btf_global, address);
	btf_types_load(types);
	debuginfo->types = &types->common;
	debuginfo->free_types = btf_types_free;
}
