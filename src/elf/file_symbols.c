/* Which of an ELF file's symbols name code and data, and names for the PLT stubs, which have none. */
#include "elf/elf_reader.h"
#include "elf/go_table.h"
#include "elf/symbol_table.h"

#include <inttypes.h>

/* Assemblers' temporary labels, and Arm's marks between code and data. */
static bool is_internal_label(const char *name)
{
	return !name[0] || name[0] == '$' || (name[0] == '.' && name[1] == 'L');
}

static const char *without_version(struct symbol_table *table, const char *name)
{
	const char *version = strchr(name + 1, '@');
	return version ? arena_format(symbol_table_arena(table), "%.*s", (int)(version - name), name) : name;
}

static void add_import(struct symbol_table *table, struct symbol_entry entry)
{
	/* The file does not say which of the two it is. */
	entry.symbol.is_import = true;
	symbol_table_add(table, &entry);
	entry.symbol.is_function = true;
	symbol_table_add(table, &entry);
}

static void add_symbol(struct symbol_table *table, const struct elf_file *file, const struct elf_symbol *symbol,
                       uint64_t shift)
{
	bool is_typed_function = symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC;
	if (is_internal_label(symbol->name) ||
	    !(is_typed_function || symbol->type == STT_OBJECT || symbol->type == STT_NOTYPE))
		return;
	/* The lowest bit marks Thumb code. */
	uint64_t start = (symbol->value & ~(uint64_t)(file->machine == EM_ARM && is_typed_function)) + shift;
	struct symbol_entry entry = {
		.symbol = {{{start}, {start + symbol->size}}, without_version(table, symbol->name)},
		.binding = symbol->binding,
		.is_indirect = symbol->type == STT_GNU_IFUNC,
	};
	if (start + symbol->size < start)
		return;
	if (symbol->section == SHN_UNDEF) {
		if (file->type == ET_REL)
			add_import(table, entry);
		return;
	}
	const struct elf_section *section =
		symbol->section < file->sections.count ? &file->sections.items[symbol->section] : NULL;
	entry.is_marker = !section || !(section->flags & SHF_ALLOC);
	if (!entry.is_marker) {
		entry.limit.value = section->address.value + shift + section->size;
		entry.symbol.is_function =
			is_typed_function || (symbol->type == STT_NOTYPE && (section->flags & SHF_EXECINSTR));
		entry.is_marker =
			!symbol->size && (!entry.symbol.is_function || start - shift < section->address.value);
	}
	symbol_table_add(table, &entry);
}

static void add_go_functions(struct symbol_table *table, struct elf_file *file)
{
	AUTO_FREE struct go_table *functions = go_table_open(file);
	struct go_function function;
	for (size_t i = 0; functions && i < go_function_count(functions); i++) {
		if (go_function_number(functions, i, &function))
			symbol_table_add(table, &(struct symbol_entry){{function.range, function.name, true},
			                                               .binding = STB_GLOBAL});
	}
}

void symbol_table_add_file(struct symbol_table *table, struct elf_file *file, uint64_t shift)
{
	struct elf_symbols all = elf_file_symbols(file, SHT_SYMTAB), dynamic = elf_file_symbols(file, SHT_DYNSYM);
	if (!all.count)
		add_go_functions(table, file);
	VEC_EACH (symbol, &all)
		add_symbol(table, file, symbol, shift);
	VEC_EACH (symbol, &dynamic)
		add_symbol(table, file, symbol, shift);
}

static bool skip_bytes(struct cursor *code, const char *bytes)
{
	size_t size = strlen(bytes);
	return cursor_left(code) >= size && memcmp(code->at, bytes, size) == 0 && cursor_take(code, size);
}

/* Linkers order and size their stubs differently, but each jumps through the GOT slot that its relocation fills. */
static bool x86_stub_slot(struct cursor *code, uint64_t start, uint64_t *slot)
{
	skip_bytes(code, "\xf3\x0f\x1e\xfa"); /* endbr64 */
	if (skip_bytes(code, "\x41\xbb"))     /* mov $index,%r11d, from mold */
		cursor_u32(code);
	skip_bytes(code, "\xf2"); /* bnd */
	/* jmp *slot(%rip), or mov slot(%rip),%r11 before a retpoline */
	if (!skip_bytes(code, "\xff\x25") && !skip_bytes(code, "\x4c\x8b\x1d"))
		return false;
	int32_t distance = (int32_t)cursor_u32(code);
	*slot = start + cursor_position(code) + (uint64_t)(int64_t)distance;
	return !code->failed;
}

static bool arm64_stub_slot(struct cursor *code, uint64_t start, uint64_t *slot)
{
	skip_bytes(code, "\x5f\x24\x03\xd5"); /* bti c */
	uint64_t page = (start + cursor_position(code)) & ~UINT64_C(0xfff);
	uint32_t adrp = cursor_u32(code), load = cursor_u32(code);
	/* adrp x16, page; ldr x17, [x16, #offset] */
	if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return false;
	uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), sign = 1 << 20;
	*slot = page + (((pages ^ sign) - sign) << 12) + (uint64_t)(load >> 10 & 0xfff) * 8;
	return true;
}

static const char *stub_name(struct symbol_table *table, struct elf_file *file, link_addr slot)
{
	const struct elf_relocation *relocation = elf_relocation_at(file, slot);
	struct arena *arena = symbol_table_arena(table);
	if (!relocation)
		return NULL;
	/* Without a symbol it is an IRELATIVE one, whose addend is the resolver; that has the function's name. */
	const char *target = relocation->symbol
	                             ? relocation->symbol->name
	                             : symbol_table_peek_function(table, (link_addr){(uint64_t)relocation->addend});
	return target ? arena_format(arena, "%.*s@plt", (int)strcspn(target, "@"), target)
	              : arena_format(arena, "*ABS*+0x%" PRIx64 "@plt", (uint64_t)relocation->addend);
}

typedef VEC(struct symbol_entry) entry_vec;

static void find_stubs(struct symbol_table *table, struct elf_file *file, const char *section_name, entry_vec *stubs)
{
	const struct elf_section *section = elf_section_named(file, section_name);
	struct span bytes = elf_section_bytes(file, section_name);
	if (!bytes.size)
		return;
	bool is_x86 = file->arch == ARCH_X86_64;
	size_t step = is_x86 ? 8 : 4;
	/* What comes before the first stub goes by the section's name. */
	struct symbol_entry entry = {.symbol = {{section->address, section->address}, section->name, true},
	                             .limit = {section->address.value + bytes.size}};
	VEC_PUSH(stubs, entry);
	entry.binding = STB_GLOBAL;
	for (size_t offset = 0; offset < bytes.size; offset += step) {
		struct cursor code = cursor_over(bytes.bytes + offset, bytes.size - offset);
		link_addr start = {section->address.value + offset}, slot;
		if (!(is_x86 ? x86_stub_slot : arm64_stub_slot)(&code, start.value, &slot.value))
			continue;
		entry.symbol = (struct symbol){{start, start}, stub_name(table, file, slot), true};
		if (entry.symbol.name)
			VEC_PUSH(stubs, entry);
		offset += (cursor_position(&code) - 1) / step * step;
	}
}

void symbol_table_add_stubs(struct symbol_table *table, struct elf_file *file)
{
	static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
	AUTO_VEC entry_vec stubs = {0};
	for (size_t i = 0; file->arch != ARCH_OTHER && i < COUNT_OF(sections); i++)
		find_stubs(table, file, sections[i], &stubs);
	VEC_EACH (stub, &stubs)
		symbol_table_add(table, stub);
}
