#include "fdo/function_names.h"

#include "base/compare_text.h"
#include "base/intern.h"
#include "debuginfo/unit_origin.h"
#include "fdo/symbols.h"

struct function_entry {
	link_addr address;
	uint32_t function;
};

/* How many functions go by each text. */
struct census {
	struct interner texts;
	VEC(uint32_t) counts;
};

static void census_free(struct census *census)
{
	interner_free(&census->texts);
	VEC_FREE(&census->counts);
}

static uint32_t *census_count(struct census *census, const char *module, const char *name)
{
	AUTO_FREE char *text = string_format("%s %s", module ? module : "", name);
	uint32_t id = intern_bytes(&census->texts, text, strlen(text));
	if (id == census->counts.count)
		VEC_PUSH(&census->counts, 0);
	return &census->counts.items[id];
}

/* The files have no quoting. */
static bool is_one_word(const char *text)
{
	for (const char *at = text; *at; at++)
		if ((uint8_t)*at <= ' ')
			return false;
	return *text != '\0';
}

static link_addr entry_of(const struct block_map *map, size_t function)
{
	return map->blocks.items[map->functions.items[function].first_block].address;
}

static void find_aliases(struct image *binary, const struct block_map *map, struct function_names *names)
{
	AUTO_TABLE struct table entries = TABLE_OF(struct function_entry, address);
	for (uint32_t i = 0; i < map->functions.count; i++) {
		link_addr entry = entry_of(map, i);
		((struct function_entry *)table_add(&entries, &entry, NULL))->function = i;
	}
	struct elf_symbols symbols = all_elf_symbols(binary);
	VEC_EACH (symbol, &symbols) {
		const struct function_entry *entry = table_find(&entries, &symbol->value);
		if (entry && symbol->type == STT_FUNC && symbol->section != SHN_UNDEF && is_one_word(symbol->name) &&
		    !strchr(symbol->name, '/'))
			VEC_PUSH(&names->items[entry->function].aliases, symbol->name);
	}
}

static bool has_namesake(struct census *census, const struct function_name *name, const char *module)
{
	VEC_EACH (alias, &name->aliases)
		if (*census_count(census, module, *alias) > 1)
			return true;
	return false;
}

static const char *module_at(struct image *binary, link_addr address)
{
	struct debuginfo *debuginfo = image_debuginfo(binary);
	const char *module = debuginfo ? debuginfo_origin_at(debuginfo, address).name : NULL;
	return module && is_one_word(module) ? module : NULL;
}

static bool is_in_text(struct image *binary, link_addr address)
{
	const struct elf_section *section = elf_section_at(image_binary(binary), address);
	return section && starts_with(section->name, ".text");
}

struct function_names name_functions(struct image *binary, const struct block_map *map, const bool *wanted,
                                     bool names_modules, struct notices *notices)
{
	struct function_names names = {memory_zeroed(map->functions.count, sizeof(*names.items)), map->functions.count};
	find_aliases(binary, map, &names);
	CLEANUP(census_free) struct census census = {0};
	VEC_EACH (name, &names)
		VEC_EACH (alias, &name->aliases)
			++*census_count(&census, NULL, *alias);
	for (size_t i = 0; i < names.count && names_modules; i++) {
		struct function_name *name = &names.items[i];
		if (wanted[i] || has_namesake(&census, name, NULL))
			name->module = module_at(binary, entry_of(map, i));
		if (name->module)
			VEC_EACH (alias, &name->aliases)
				++*census_count(&census, name->module, *alias);
	}
	size_t ambiguous = 0;
	const char *example = NULL;
	for (size_t i = 0; i < names.count; i++) {
		struct function_name *name = &names.items[i];
		bool is_ambiguous = wanted[i] && has_namesake(&census, name, name->module);
		if (is_ambiguous && !ambiguous++)
			example = name->aliases.items[0];
		if (is_ambiguous || !wanted[i] || !is_in_text(binary, entry_of(map, i)))
			VEC_FREE(&name->aliases);
	}
	if (ambiguous)
		notices_add(notices, NOTICE_WARNING,
		            "%zu hot functions, such as %s, share their name with another and are left out: build with "
		            "-funique-internal-linkage-names, or with -g and pass --propeller_output_module_name",
		            ambiguous, example);
	return names;
}

void function_names_free(struct function_names *names)
{
	VEC_EACH (name, names)
		VEC_FREE(&name->aliases);
	free(names->items);
}
