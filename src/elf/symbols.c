/* Symbol tables and relocation entries, as the file has them. */
#include "base/lock.h"
#include "base/sort.h"
#include "elf/elf_reader.h"

/* libelf would inflate a compressed table, without a limit, and write to the read-only header. */
static Elf_Data *table_data(struct elf_reader *reader, const struct elf_section *section)
{
	if (!section || (section->flags & SHF_COMPRESSED))
		return NULL;
	return elf_getdata(elf_getscn(reader->elf, section->index), NULL);
}

static const struct elf_section *linked_section(const struct elf_file *file, const struct elf_section *section)
{
	return section->link < file->sections.count ? &file->sections.items[section->link] : NULL;
}

/* Cut after its last NUL, so that every offset in it starts a string. */
static struct span string_table(const struct elf_file *file, const struct elf_section *section)
{
	struct span strings = {0};
	if (section)
		elf_stored_bytes(file, section, &strings);
	while (strings.size && strings.bytes[strings.size - 1])
		strings.size--;
	return strings;
}

static void place_module_symbols(struct elf_reader *reader, struct elf_symbol *symbols, size_t count)
{
	uint64_t next_import = reader->imports_start;
	for (struct elf_symbol *symbol = symbols; symbol < symbols + count; symbol++) {
		if (symbol->section == SHN_UNDEF && symbol->name[0]) {
			symbol->value = next_import;
			symbol->size = ELF_IMPORT_SIZE;
			next_import += UINT64_C(2) * ELF_IMPORT_SIZE;
		} else if (symbol->section < reader->file.sections.count) {
			symbol->value += reader->file.sections.items[symbol->section].address.value;
		}
	}
}

static struct elf_symbols read_symbols(struct elf_reader *reader, uint32_t table_type)
{
	const struct elf_file *file = &reader->file;
	const struct elf_section *table = elf_section_of_type(file, table_type, NULL);
	Elf_Data *data = table_data(reader, table);
	if (!data)
		return (struct elf_symbols){0};
	Elf_Data *large_indexes = table_data(reader, elf_section_of_type(file, SHT_SYMTAB_SHNDX, NULL));
	struct span strings = string_table(file, linked_section(file, table));
	size_t limit = data->d_size / gelf_fsize(reader->elf, ELF_T_SYM, 1, EV_CURRENT), count = 0;
	struct elf_symbol *symbols = ARENA_NEW(&reader->arena, struct elf_symbol, limit);
	GElf_Sym entry;
	Elf32_Word large_index;
	for (; count < limit && gelf_getsymshndx(data, table_type == SHT_SYMTAB ? large_indexes : NULL, (int)count,
	                                         &entry, &large_index);
	     count++)
		symbols[count] = (struct elf_symbol){
			.name = entry.st_name < strings.size ? (const char *)strings.bytes + entry.st_name : "",
			.value = entry.st_value,
			.size = entry.st_size,
			.section = entry.st_shndx == SHN_XINDEX ? large_index : entry.st_shndx,
			.type = GELF_ST_TYPE(entry.st_info),
			.binding = GELF_ST_BIND(entry.st_info),
		};
	if (file->type == ET_REL)
		place_module_symbols(reader, symbols, count);
	return (struct elf_symbols){symbols, count};
}

struct elf_symbols elf_file_symbols(struct elf_file *file, uint32_t table_type)
{
	struct elf_reader *reader = elf_reader_of(file);
	struct symbol_cache *cache = table_type == SHT_SYMTAB ? &reader->static_symbols : &reader->dynamic_symbols;
	HOLD_LOCK(&reader->lock);
	if (!cache->is_read)
		*cache = (struct symbol_cache){true, read_symbols(reader, table_type)};
	return cache->symbols;
}

static bool read_relocation(Elf_Data *data, const struct elf_section *section, int index, GElf_Rela *entry)
{
	GElf_Rel plain;
	if (section->type == SHT_RELA)
		return gelf_getrela(data, index, entry) != NULL;
	if (!gelf_getrel(data, index, &plain))
		return false;
	*entry = (GElf_Rela){plain.r_offset, plain.r_info, 0};
	return true;
}

void elf_read_relocations(struct elf_file *file, const struct elf_section *section, relocation_vec *relocations)
{
	struct elf_reader *reader = elf_reader_of(file);
	const struct elf_section *table = linked_section(file, section);
	struct elf_symbols symbols =
		elf_file_symbols(file, table && table->type == SHT_SYMTAB ? SHT_SYMTAB : SHT_DYNSYM);
	HOLD_LOCK(&reader->lock);
	Elf_Data *data = table_data(reader, section);
	GElf_Rela entry;
	for (int i = 0; data && read_relocation(data, section, i, &entry); i++) {
		size_t symbol = GELF_R_SYM(entry.r_info);
		VEC_PUSH(relocations,
		         (struct elf_relocation){
				 .address = {entry.r_offset},
				 .addend = entry.r_addend,
				 .symbol = symbol && symbol < symbols.count ? &symbols.items[symbol] : NULL,
				 .type = GELF_R_TYPE(entry.r_info),
			 });
	}
}

struct elf_relocations elf_dynamic_relocations(struct elf_file *file)
{
	struct elf_reader *reader = elf_reader_of(file);
	HOLD_LOCK(&reader->relocations_lock);
	if (!reader->has_relocations) {
		uint64_t room = file->contents.size; /* Sections that overlap must not multiply the work. */
		VEC_EACH (section, &file->sections) {
			if ((section->type != SHT_RELA && section->type != SHT_REL) || !(section->flags & SHF_ALLOC) ||
			    section->size > room)
				continue;
			room -= section->size;
			elf_read_relocations(file, section, &reader->relocations);
		}
		VEC_SORT_BY(&reader->relocations, address);
		reader->has_relocations = true;
	}
	return (struct elf_relocations){reader->relocations.items, reader->relocations.count};
}

const struct elf_relocation *elf_relocation_at(struct elf_file *file, link_addr address)
{
	struct elf_relocations relocations = elf_dynamic_relocations(file);
	size_t count = sorted_count_at_most(relocations.items, relocations.count, sizeof(*relocations.items),
	                                    offsetof(struct elf_relocation, address), address.value);
	return count && relocations.items[count - 1].address.value == address.value ? &relocations.items[count - 1]
	                                                                            : NULL;
}
