#include "fdo/symbols.h"

#include "elf/symbol_suffix.h"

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

size_t source_name_length(const char *name)
{
	return length_before_suffixes(name, SUFFIX_ANY & ~SUFFIX_UNIQUE);
}

bool is_function_fragment(const char *name)
{
	return has_suffix(name, SUFFIX_FRAGMENT);
}
