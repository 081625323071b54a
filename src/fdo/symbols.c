#include "fdo/symbols.h"

struct elf_symbols all_elf_symbols(struct image *binary)
{
	struct elf_symbols symbols = elf_file_symbols(image_binary(binary), SHT_SYMTAB);
	if (!symbols.count && image_debug_file(binary))
		symbols = elf_file_symbols(image_debug_file(binary), SHT_SYMTAB);
	return symbols.count ? symbols : elf_file_symbols(image_binary(binary), SHT_DYNSYM);
}

const struct elf_symbol *find_elf_symbol(struct image *binary, const char *name)
{
	struct elf_symbols symbols = all_elf_symbols(binary);
	for (size_t i = 0; i < symbols.count; i++)
		if (symbols.items[i].section != SHN_UNDEF && strcmp(symbols.items[i].name, name) == 0)
			return &symbols.items[i];
	return NULL;
}

bool is_kernel_code(struct image *binary)
{
	const struct elf_section *text = elf_section_named(image_binary(binary), ".text");
	return image_is_kernel(binary) || (text && text->address.value > INT64_MAX);
}

static const struct suffix {
	const char *text;
	bool marks_fragment;
} suffixes[] = {
	{".cold", true}, {".__part", true}, {".eh", true}, {".llvm"},       {".lto_priv"},
	{".isra"},       {".constprop"},    {".part"},     {".localalias"},
};

static const struct suffix *suffix_at(const char *dot)
{
	size_t length = 1 + strcspn(dot + 1, ".");
	for (size_t i = 0; i < COUNT_OF(suffixes); i++)
		if (strlen(suffixes[i].text) == length && strncmp(dot, suffixes[i].text, length) == 0)
			return &suffixes[i];
	return NULL;
}

size_t source_name_length(const char *name)
{
	for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.'))
		if (dot > name && suffix_at(dot))
			return (size_t)(dot - name);
	return strlen(name);
}

bool is_function_fragment(const char *name)
{
	for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
		const struct suffix *suffix = suffix_at(dot);
		if (suffix && suffix->marks_fragment)
			return true;
	}
	return false;
}
