#include "debuginfo/dwarf_file.h"

#include "base/vec.h"
#include "base/workers.h"

#include <dwarf.h>
#include <libelf.h>
#include <stdio.h>

enum { LIBDW_SECTION_COUNT = DEBUG_LINE, NAME_SIZE = 32, PARALLEL_SIZE = 64 * 1024 };

static const char *const section_names[DEBUG_SECTION_COUNT] = {
	"info",     "types",  "abbrev", "str",     "line_str", "str_offsets", "line",
	"rnglists", "ranges", "addr",   "aranges", "loclists", "loc",
};

static void name_section(const struct dwarf_file *file, enum debug_section section, char name[NAME_SIZE])
{
	snprintf(name, NAME_SIZE, ".debug_%s%s", section_names[section], file->is_split ? ".dwo" : "");
}

static const struct elf_section *next_part(const struct dwarf_file *file, enum debug_section section,
                                           const struct elf_section *previous)
{
	char name[NAME_SIZE];
	name_section(file, section, name);
	return elf_next_section_named(file->elf, name, previous);
}

static struct span read_part(const struct dwarf_file *file, const struct elf_section *part)
{
	struct span bytes;
	notices_add_error(file->host->notices, NOTICE_WARNING, elf_section_read(file->elf, part, &bytes));
	return bytes;
}

/* gcc gives each type unit of a .dwo a section of its own. */
static struct span read_whole(struct dwarf_file *file, enum debug_section section)
{
	const struct elf_section *part = next_part(file, section, NULL);
	if (!file->is_split || !part || !next_part(file, section, part))
		return read_part(file, part);
	AUTO_VEC VEC(uint8_t) joined = {0};
	for (uint64_t stored = 0; part && (stored += part->size) <= file->elf->contents.size;
	     part = next_part(file, section, part)) {
		struct span bytes = read_part(file, part);
		VEC_RESERVE(&joined, bytes.size);
		if (bytes.size)
			memcpy(joined.items + joined.count, bytes.bytes, bytes.size);
		joined.count += bytes.size;
	}
	return (struct span){arena_copy(&file->arena, joined.items, joined.count, 1), joined.count};
}

struct span dwarf_file_section(struct dwarf_file *file, enum debug_section section)
{
	struct span *bytes = &file->sections[section];
	if (file->is_read[section])
		return *bytes;
	file->is_read[section] = true;
	*bytes = read_whole(file, section);
	if (section == DEBUG_STR || section == DEBUG_LINE_STR) {
		while (bytes->size && bytes->bytes[bytes->size - 1])
			bytes->size--;
	} else if (file->is_package) {
		struct cursor whole = cursor_of(*bytes);
		cursor_seek(&whole, file->shares[section].offset);
		struct cursor share = cursor_slice(&whole, file->shares[section].size);
		*bytes = (struct span){share.at, cursor_left(&share)};
	}
	return *bytes;
}

struct cursor dwarf_file_cursor(struct dwarf_file *file, enum debug_section section, uint64_t offset)
{
	struct cursor cursor = cursor_of(dwarf_file_section(file, section));
	cursor_seek(&cursor, offset);
	return cursor;
}

static void inflate_one(void *context, size_t index, __attribute__((unused)) unsigned worker)
{
	const struct dwarf_file *file = context;
	struct span bytes;
	if (!file->host->wants_types && index >= DEBUG_LOCLISTS)
		return;
	error_free(elf_section_read(file->elf, next_part(file, (enum debug_section)index, NULL), &bytes));
}

/* .debug_info takes as long as the others together, so a second thread has them ready at no cost in waiting. */
static void inflate_in_parallel(struct dwarf_file *file)
{
	const struct elf_section *info = next_part(file, DEBUG_INFO, NULL);
	if (file->host->threads > 1 && !file->is_package && info && elf_section_is_compressed(info) &&
	    info->size > PARALLEL_SIZE)
		workers_run(&(struct workers){.count = file->host->threads}, NULL, DEBUG_SECTION_COUNT, inflate_one,
		            file);
}

static bool is_sound_header(struct cursor unit, uint8_t offset_size, bool is_types_section, size_t abbreviations_size)
{
	uint16_t version = cursor_u16(&unit);
	uint8_t kind = version == 5 ? cursor_u8(&unit) : is_types_section ? DW_UT_type : DW_UT_compile;
	uint8_t address_size = version == 5 ? cursor_u8(&unit) : 0;
	uint64_t abbreviations = cursor_unsigned(&unit, offset_size);
	address_size = version == 5 ? address_size : cursor_u8(&unit);
	if (kind != DW_UT_compile && kind != DW_UT_partial)
		cursor_u64(&unit);
	if (kind == DW_UT_type || kind == DW_UT_split_type)
		cursor_take(&unit, offset_size);
	return version >= 2 && version <= 5 && kind >= DW_UT_compile && kind <= DW_UT_split_type &&
	       (address_size == 4 || address_size == 8) && abbreviations < abbreviations_size && !unit.failed;
}

/* libdw reads no unit that follows one with a bad header, so it gets a copy in which such a unit is empty. */
static void blank_unsound_units(struct dwarf_file *file, enum debug_section section)
{
	struct span bytes = dwarf_file_section(file, section);
	uint8_t *copy = NULL, offset_size;
	for (struct cursor units = cursor_of(bytes); cursor_left(&units);) {
		size_t position = cursor_position(&units);
		struct cursor unit = take_length_prefixed(&units, &offset_size);
		if (is_sound_header(unit, offset_size, section == DEBUG_TYPES,
		                    dwarf_file_section(file, DEBUG_ABBREV).size))
			continue;
		bool is_last = cursor_left(&unit) < 32;
		notices_add(file->host->notices, NOTICE_WARNING,
		            "%s: the DWARF unit at 0x%zx has a malformed header; %s left out", file->elf->path,
		            position, is_last ? "it and those after it are" : "it is");
		if (is_last) {
			file->sections[section].size = position;
			break;
		}
		copy = copy ? copy : arena_copy(&file->arena, bytes.bytes, bytes.size, 1);
		uint8_t *contents = memset(copy + (unit.start - bytes.bytes), 0, cursor_left(&unit));
		contents[0] = 4; /* The version. */
		file->sections[section].bytes = copy;
	}
}

/* An ELF file of section headers alone. */
struct shell {
	Elf64_Ehdr header;
	Elf64_Shdr null_section, names_section, sections[LIBDW_SECTION_COUNT];
	char names[LIBDW_SECTION_COUNT][NAME_SIZE];
};

static struct shell *make_shell(struct dwarf_file *file)
{
	struct shell *shell = ARENA_NEW(&file->arena, struct shell, 1);
	shell->header = (Elf64_Ehdr){
		.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
		.e_type = ET_EXEC,
		.e_machine = file->elf->machine,
		.e_version = EV_CURRENT,
		.e_shoff = offsetof(struct shell, null_section),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = LIBDW_SECTION_COUNT + 2,
		.e_shstrndx = 1,
	};
	shell->names_section = (Elf64_Shdr){.sh_name = NAME_SIZE - 1,
	                                    .sh_type = SHT_STRTAB,
	                                    .sh_offset = offsetof(struct shell, names),
	                                    .sh_size = sizeof(shell->names)};
	shell->null_section.sh_name = NAME_SIZE - 1;
	for (unsigned i = 0; i < LIBDW_SECTION_COUNT; i++) {
		name_section(file, i, shell->names[i]);
		shell->sections[i] = (Elf64_Shdr){.sh_name = i * NAME_SIZE, .sh_type = SHT_PROGBITS, .sh_size = 1};
	}
	return shell;
}

static void show_section(struct dwarf_file *file, enum debug_section section, struct span bytes)
{
	Elf_Scn *placeholder = elf_getscn(file->shell, section + 2);
	/* Which of the two libdw asks for depends on its version. */
	Elf_Data *views[] = {elf_getdata(placeholder, NULL), elf_rawdata(placeholder, NULL)};
	for (size_t i = 0; i < COUNT_OF(views) && views[i]; i++) {
		views[i]->d_buf = (void *)bytes.bytes;
		views[i]->d_size = bytes.size;
	}
}

/* libdw takes only an ELF file, and can neither inflate zstd nor relocate nor slice a package. So it is shown a
 * shell whose sections' data point at the bytes prepared here. */
struct error *dwarf_file_start(struct dwarf_file *file)
{
	if (file->elf->is_big_endian)
		return error_new("%s: big-endian DWARF is not supported", file->elf->path);
	elf_keep_sections_in(file->elf, file->host->cache);
	inflate_in_parallel(file);
	blank_unsound_units(file, DEBUG_INFO);
	blank_unsound_units(file, DEBUG_TYPES);
	file->shell = elf_memory((char *)make_shell(file), sizeof(struct shell));
	for (unsigned i = 0; i < LIBDW_SECTION_COUNT; i++)
		show_section(file, i, dwarf_file_section(file, i));
	/* libdw refuses a file without .debug_info, which a packaged type unit of DWARF 4 is, and dwz's can be. */
	if (!file->sections[DEBUG_INFO].size && (file->sections[DEBUG_TYPES].size || file->sections[DEBUG_STR].size))
		show_section(file, DEBUG_INFO, (struct span){(const uint8_t *)"", 1});
	file->dwarf = dwarf_begin_elf(file->shell, DWARF_C_READ, NULL);
	return file->dwarf ? NULL : error_new("%s: its DWARF cannot be read: %s", file->elf->path, dwarf_errmsg(-1));
}

void dwarf_file_close(struct dwarf_file *file)
{
	dwarf_end(file->dwarf);
	elf_end(file->shell);
	arena_free(&file->arena);
}
