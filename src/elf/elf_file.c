/* Opening a file, and its headers. */
#include "base/files_seen.h"
#include "base/input_file.h"
#include "elf/elf_reader.h"
#include "elf/inflate.h"
#include "elf/member.h"

#include <libdeflate.h>
#include <sys/param.h>
#include <unistd.h>

enum { LARGEST_PAGE = 64 * 1024, SMALLEST_PAGE = 4096 };

/* From the kernel's Documentation/arch/x86/boot.rst. */
enum { BOOT_SETUP_SECTORS = 0x1f1, BOOT_MAGIC = 0x202, BOOT_PAYLOAD = 0x248, BOOT_SECTOR_SIZE = 512 };

/* The compressed vmlinux in an x86 boot image; empty for any other file. */
static struct span boot_image_payload(struct span file)
{
	struct cursor cursor = cursor_of(file);
	cursor_seek(&cursor, BOOT_MAGIC);
	const char *magic = cursor_take(&cursor, 4);
	if (!magic || memcmp(magic, "HdrS", 4) != 0)
		return (struct span){0};
	uint64_t sectors = file.bytes[BOOT_SETUP_SECTORS] + 1;
	cursor_seek(&cursor, BOOT_PAYLOAD);
	uint32_t offset = cursor_u32(&cursor), size = cursor_u32(&cursor);
	cursor_seek(&cursor, sectors * BOOT_SECTOR_SIZE + offset);
	const uint8_t *bytes = cursor_take(&cursor, size);
	return (struct span){bytes, bytes ? size : 0};
}

static bool has_elf_magic(struct span contents)
{
	return contents.size >= SELFMAG && memcmp(contents.bytes, ELFMAG, SELFMAG) == 0;
}

static struct error *unpack(struct elf_reader *reader)
{
	struct span *contents = &reader->file.contents, payload = boot_image_payload(*contents);
	if (has_elf_magic(*contents) || (!payload.size && !is_compressed_stream(*contents)))
		return NULL;
	void *inflated = NULL;
	struct error *error = inflate_stream(payload.size ? payload : *contents, &inflated, &contents->size);
	if (error)
		return payload.size ? error_cure(error, "unpack it with the kernel's scripts/extract-vmlinux") : error;
	free(reader->copy);
	contents->bytes = reader->copy = inflated;
	return NULL;
}

static struct error *damaged(const char *part)
{
	return error_new("its ELF %s are cut or damaged", part);
}

static struct error *read_segments(struct elf_reader *reader, const GElf_Ehdr *header)
{
	size_t count;
	if (elf_getphdrnum(reader->elf, &count) != 0 || count < MIN(header->e_phnum, PN_XNUM - 1))
		return damaged("program headers");
	struct elf_segment *segments = ARENA_NEW(&reader->arena, struct elf_segment, count);
	for (size_t i = 0; i < count; i++) {
		GElf_Phdr entry;
		if (!gelf_getphdr(reader->elf, (int)i, &entry))
			return damaged("program headers");
		segments[i] = (struct elf_segment){entry.p_type,   entry.p_flags, {entry.p_offset}, {entry.p_vaddr},
		                                   entry.p_filesz, entry.p_memsz, entry.p_align};
	}
	reader->file.segments.items = segments;
	reader->file.segments.count = count;
	return NULL;
}

static struct error *read_sections(struct elf_reader *reader, const GElf_Ehdr *header)
{
	size_t count, names = 0;
	if (elf_getshdrnum(reader->elf, &count) != 0 || count < header->e_shnum ||
	    (count && elf_getshdrstrndx(reader->elf, &names) != 0))
		return damaged("section headers");
	GElf_Shdr table;
	bool has_names = gelf_getshdr(elf_getscn(reader->elf, names), &table) && !(table.sh_flags & SHF_COMPRESSED);
	struct elf_section *sections = ARENA_NEW(&reader->arena, struct elf_section, count);
	for (size_t i = 0; i < count; i++) {
		GElf_Shdr entry;
		if (!gelf_getshdr(elf_getscn(reader->elf, i), &entry))
			return damaged("section headers");
		sections[i] = (struct elf_section){"",
		                                   (uint32_t)i,
		                                   entry.sh_type,
		                                   entry.sh_link,
		                                   entry.sh_info,
		                                   entry.sh_flags,
		                                   {entry.sh_addr},
		                                   {entry.sh_offset},
		                                   entry.sh_size,
		                                   entry.sh_addralign,
		                                   entry.sh_entsize};
		if (has_names)
			sections[i].name = elf_strptr(reader->elf, names, entry.sh_name) ?: "";
	}
	if (header->e_type == ET_REL)
		reader->imports_start = module_lay_out(sections, count);
	reader->contents = ARENA_NEW(&reader->arena, struct section_contents, count);
	for (size_t i = 0; i < count; i++)
		pthread_mutex_init(&reader->contents[i].lock, NULL);
	reader->file.sections.items = sections;
	reader->file.sections.count = count;
	return NULL;
}

/* As much of the range as the file holds. */
static struct span file_part(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	if (offset >= file->contents.size)
		return (struct span){0};
	return (struct span){file->contents.bytes + offset, MIN(size, file->contents.size - offset)};
}

bool elf_stored_bytes(const struct elf_file *file, const struct elf_section *section, struct span *bytes)
{
	uint64_t size = section->type == SHT_NOBITS ? 0 : section->size;
	*bytes = file_part(file, section->offset.value, size);
	return bytes->size == size;
}

/* Sections come first: the program headers of a separate debug file describe bytes that it no longer has. */
static struct build_id find_build_id(const struct elf_file *file)
{
	struct build_id id = {0};
	VEC_EACH (section, &file->sections)
		if (!id.size && section->type == SHT_NOTE)
			id = elf_notes_build_id(file_part(file, section->offset.value, section->size),
			                        section->alignment, file->is_big_endian);
	VEC_EACH (segment, &file->segments)
		if (!id.size && segment->type == PT_NOTE)
			id = elf_notes_build_id(file_part(file, segment->offset.value, segment->file_size),
			                        segment->alignment, file->is_big_endian);
	return id;
}

static enum arch arch_of(const struct elf_file *file)
{
	if (!file->is_64_bit || file->is_big_endian)
		return ARCH_OTHER;
	return file->machine == EM_X86_64 ? ARCH_X86_64 : file->machine == EM_AARCH64 ? ARCH_ARM64 : ARCH_OTHER;
}

static void start_libelf(void)
{
	elf_version(EV_CURRENT);
}

static struct error *read_headers(struct elf_reader *reader)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct elf_file *file = &reader->file;
	GElf_Ehdr header;
	pthread_once(&once, start_libelf);
	TRY(unpack(reader));
	if (!has_elf_magic(file->contents))
		return error_new("is not an ELF file");
	reader->elf = elf_memory((char *)file->contents.bytes, file->contents.size);
	if (!reader->elf || !gelf_getehdr(reader->elf, &header))
		return damaged("headers");
	file->type = header.e_type;
	file->machine = header.e_machine;
	file->is_64_bit = header.e_ident[EI_CLASS] == ELFCLASS64;
	file->is_big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;
	file->arch = arch_of(file);
	file->entry.value = header.e_entry;
	TRY(read_segments(reader, &header));
	TRY(read_sections(reader, &header));
	file->build_id = find_build_id(file);
	return NULL;
}

/* Takes over `mapping` or `copy`, whichever holds the contents. */
static struct error *open_contents(const char *path, struct span contents, void *copy, struct elf_file **file)
{
	struct elf_reader *reader = memory_zeroed(1, sizeof(*reader));
	pthread_mutex_init(&reader->lock, NULL);
	pthread_mutex_init(&reader->relocations_lock, NULL);
	reader->file.path = arena_string(&reader->arena, path);
	reader->file.contents = contents;
	reader->copy = copy;
	reader->mapping = copy ? (struct span){0} : contents;
	struct error *error = read_headers(reader);
	if (error)
		elf_file_close(&reader->file);
	*file = error ? NULL : &reader->file;
	return error_prefix(error, "%s", path);
}

static struct error *open_member(const char *path, struct elf_file **file)
{
	size_t length = elf_member_archive_length(path);
	AUTO_FREE char *archive_path = string_format("%.*s", (int)length, path);
	AUTO_UNMAP struct span archive = {0};
	TRY(input_map(archive_path, &archive));
	struct span member = elf_member_named(archive, path + length + strlen(ELF_MEMBER_SEPARATOR));
	return member.size ? elf_file_from_bytes(path, member, file) : error_new("%s: is not stored there", path);
}

struct error *elf_file_open(const char *path, struct elf_file **file)
{
	struct span contents;
	*file = NULL;
	files_seen_note(path);
	if (elf_member_archive_length(path) && access(path, F_OK) != 0)
		return open_member(path, file);
	TRY(input_map(path, &contents));
	return open_contents(path, contents, NULL, file);
}

struct error *elf_file_from_bytes(const char *name, struct span bytes, struct elf_file **file)
{
	void *copy = memory_zeroed(bytes.size, 1);
	if (bytes.size)
		memcpy(copy, bytes.bytes, bytes.size);
	return open_contents(name, (struct span){copy, bytes.size}, copy, file);
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	struct elf_reader *reader = elf_reader_of(file);
	for (size_t i = 0; i < file->sections.count; i++) {
		section_keeper_free(reader->contents[i].keeper);
		free(reader->contents[i].copy);
		error_free(reader->contents[i].error);
		pthread_mutex_destroy(&reader->contents[i].lock);
	}
	elf_end(reader->elf);
	input_unmap(&reader->mapping);
	free(reader->copy);
	VEC_FREE(&reader->relocations);
	arena_free(&reader->arena);
	pthread_mutex_destroy(&reader->lock);
	pthread_mutex_destroy(&reader->relocations_lock);
	free(reader);
}

void elf_file_close_pointee(struct elf_file **file)
{
	elf_file_close(*file);
}

struct build_id elf_fingerprint(const struct elf_file *file)
{
	struct span bytes = file->contents;
	const uint32_t words[] = {libdeflate_crc32(0, bytes.bytes, bytes.size),
	                          libdeflate_adler32(1, bytes.bytes, bytes.size), (uint32_t)bytes.size,
	                          (uint32_t)(bytes.size >> 32)};
	return build_id_from(words, ELF_FINGERPRINT_SIZE);
}

const struct elf_segment *elf_segment_of_type(const struct elf_file *file, uint32_t type)
{
	VEC_EACH (segment, &file->segments)
		if (segment->type == type)
			return segment;
	return NULL;
}

const struct elf_segment *elf_segment_at(const struct elf_file *file, link_addr address)
{
	VEC_EACH (segment, &file->segments)
		if (segment->type == PT_LOAD && address.value - segment->address.value < segment->memory_size)
			return segment;
	return NULL;
}

/* How well a segment explains that code ran at `offset`; 0 for not at all. */
static unsigned claim_on_code(const struct elf_segment *segment, uint64_t offset)
{
	uint64_t start = segment->offset.value;
	bool is_code = segment->flags & PF_X;
	if (segment->type != PT_LOAD)
		return 0;
	if (offset - start < segment->file_size)
		return is_code ? 3 : 1;
	/* A mapping starts at a page, before the segment's own first byte. */
	uint64_t page = MAX(MIN(segment->alignment, LARGEST_PAGE), SMALLEST_PAGE);
	return is_code && offset < start && offset >= start - start % page ? 2 : 0;
}

bool elf_code_address(const struct elf_file *file, file_offset offset, link_addr *address)
{
	unsigned best = 0;
	if (file->type == ET_REL) {
		address->value = ELF_MODULE_BASE + offset.value;
		return elf_section_at(file, *address) != NULL;
	}
	VEC_EACH (segment, &file->segments) {
		unsigned claim = claim_on_code(segment, offset.value);
		if (claim > best)
			address->value = segment->address.value + (offset.value - segment->offset.value);
		best = MAX(best, claim);
	}
	return best > 0;
}

static struct span module_bytes_at(struct elf_file *file, link_addr address)
{
	const struct elf_section *section = elf_section_at(file, address);
	struct span bytes;
	error_free(elf_section_read(file, section, &bytes));
	uint64_t skipped = section ? address.value - section->address.value : 0;
	return skipped < bytes.size ? (struct span){bytes.bytes + skipped, bytes.size - skipped} : (struct span){0};
}

struct span elf_bytes_at(struct elf_file *file, link_addr address)
{
	if (file->type == ET_REL)
		return module_bytes_at(file, address);
	const struct elf_segment *segment = elf_segment_at(file, address);
	uint64_t skipped = segment ? address.value - segment->address.value : 0;
	if (!segment || skipped >= segment->file_size)
		return (struct span){0};
	return file_part(file, segment->offset.value + skipped, segment->file_size - skipped);
}
