#include "made_up_elf.h"

#include "unit.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SYMBOLS_SECTION = 1, NAMES_SECTION, FIRST_SECTION };

void append_bytes(made_up_bytes *bytes, const void *more, size_t size)
{
	VEC_RESERVE(bytes, size);
	if (size)
		memcpy(bytes->items + bytes->count, more, size);
	bytes->count += size;
}

static uint64_t append_aligned(struct made_up_elf *elf, const void *bytes, size_t size)
{
	while (elf->contents.count % 8 || elf->contents.count < sizeof(Elf64_Ehdr))
		VEC_PUSH(&elf->contents, 0);
	append_bytes(&elf->contents, bytes, size);
	return elf->contents.count - size;
}

static uint32_t add_name(struct made_up_elf *elf, const char *name)
{
	if (!elf->names.count)
		VEC_PUSH(&elf->names, 0);
	append_bytes(&elf->names, name, strlen(name) + 1);
	return (uint32_t)(elf->names.count - strlen(name) - 1);
}

uint16_t elf_add_section(struct made_up_elf *elf, const char *name, Elf64_Shdr header, const void *bytes, size_t size)
{
	while (elf->sections.count < FIRST_SECTION)
		VEC_PUSH(&elf->sections, (Elf64_Shdr){0});
	size_t stored = header.sh_type == SHT_NOBITS ? 0 : size;
	header.sh_name = add_name(elf, name);
	header.sh_offset = append_aligned(elf, bytes, stored);
	header.sh_size = size;
	VEC_PUSH(&elf->sections, header);
	uint32_t flags = PF_R | (header.sh_flags & SHF_EXECINSTR ? PF_X : 0) | (header.sh_flags & SHF_WRITE ? PF_W : 0);
	if ((header.sh_flags & SHF_ALLOC) && elf->type != ET_REL)
		VEC_PUSH(&elf->segments,
		         (Elf64_Phdr){header.sh_flags & SHF_TLS ? PT_TLS : PT_LOAD, flags, header.sh_offset,
		                      header.sh_addr, 0, stored, size, header.sh_addralign});
	return (uint16_t)(elf->sections.count - 1);
}

uint16_t elf_add_code(struct made_up_elf *elf, const char *name, uint64_t address, const void *bytes, size_t size)
{
	Elf64_Shdr header = {
		.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC | SHF_EXECINSTR, .sh_addr = address, .sh_addralign = 16};
	return elf_add_section(elf, name, header, bytes, size);
}

void elf_add_build_id(struct made_up_elf *elf, const char *id)
{
	struct {
		Elf64_Nhdr header;
		char name[4], id[BUILD_ID_LIMIT];
	} note = {{4, (uint32_t)strlen(id), NT_GNU_BUILD_ID}, "GNU"};
	memcpy(note.id, id, strlen(id));
	elf_add_section(elf, ".note.gnu.build-id", (Elf64_Shdr){.sh_type = SHT_NOTE, .sh_addralign = 4}, &note,
	                sizeof(note) - sizeof(note.id) + strlen(id));
}

uint32_t elf_add_symbol(struct made_up_elf *elf, const char *name, uint8_t binding, uint8_t type, uint16_t section,
                        uint64_t value, uint64_t size)
{
	if (!elf->symbols.count)
		VEC_PUSH(&elf->symbols, (Elf64_Sym){0});
	VEC_PUSH(&elf->symbols,
	         (Elf64_Sym){add_name(elf, name), (uint8_t)ELF64_ST_INFO(binding, type), 0, section, value, size});
	return (uint32_t)elf->symbols.count - 1;
}

made_up_bytes elf_finish(struct made_up_elf *elf)
{
	size_t symbols_size = elf->symbols.count * sizeof(Elf64_Sym);
	if (symbols_size)
		elf->sections.items[SYMBOLS_SECTION] =
			(Elf64_Shdr){.sh_type = SHT_SYMTAB,
		                     .sh_offset = append_aligned(elf, elf->symbols.items, symbols_size),
		                     .sh_size = symbols_size,
		                     .sh_link = NAMES_SECTION};
	elf->sections.items[NAMES_SECTION] =
		(Elf64_Shdr){.sh_type = SHT_STRTAB,
	                     .sh_offset = append_aligned(elf, elf->names.items, elf->names.count),
	                     .sh_size = elf->names.count};
	Elf64_Ehdr header = {
		.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
		.e_type = elf->type,
		.e_machine = elf->machine,
		.e_version = EV_CURRENT,
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = (uint16_t)elf->segments.count,
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = (uint16_t)elf->sections.count,
		.e_shstrndx = NAMES_SECTION,
	};
	header.e_phoff = append_aligned(elf, elf->segments.items, elf->segments.count * sizeof(Elf64_Phdr));
	header.e_shoff = append_aligned(elf, elf->sections.items, elf->sections.count * sizeof(Elf64_Shdr));
	memcpy(elf->contents.items, &header, sizeof(header));
	VEC_FREE(&elf->names);
	VEC_FREE(&elf->sections);
	VEC_FREE(&elf->segments);
	VEC_FREE(&elf->symbols);
	return elf->contents;
}

struct elf_file *elf_finish_and_open(struct made_up_elf *elf)
{
	AUTO_VEC made_up_bytes bytes = elf_finish(elf);
	struct elf_file *file;
	assert_succeeds(elf_file_from_bytes("made-up", (struct span){bytes.items, bytes.count}, &file));
	return file;
}

void elf_finish_and_write(struct made_up_elf *elf, const char *path)
{
	AUTO_VEC made_up_bytes bytes = elf_finish(elf);
	write_test_file(path, bytes.items, bytes.count);
}

int enter_scratch_folder(void **state)
{
	char *folder = *state = string_copy("/tmp/hotfield-test-XXXXXX");
	return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, __attribute__((unused)) const struct stat *status,
                        __attribute__((unused)) int kind, __attribute__((unused)) struct FTW *position)
{
	return remove(path);
}

int leave_scratch_folder(void **state)
{
	AUTO_FREE char *folder = *state;
	return chdir("/") || nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void write_test_file(const char *path, const void *bytes, size_t size)
{
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		AUTO_FREE char *folder = string_format("%.*s", (int)(slash - path), path);
		mkdir(folder, S_IRWXU);
	}
	FILE *file = fopen(path, "w");
	assert_non_null(file);
	assert_int_equal(fwrite(bytes, 1, size, file), size);
	assert_int_equal(fclose(file), 0);
}
