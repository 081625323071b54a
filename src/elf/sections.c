/* Finding sections, and reading their contents. */
#include "base/compare_text.h"
#include "base/lock.h"
#include "elf/elf_reader.h"
#include "elf/inflate.h"

#include <byteswap.h>
#include <sys/mman.h>
#include <unistd.h>

/* GNU tools once marked compression by the name, with "ZLIB" and a big-endian size before the data. */
static bool has_old_compression(const struct elf_section *section)
{
	return starts_with(section->name, ".zdebug_");
}

const struct elf_section *elf_next_section_named(const struct elf_file *file, const char *name,
                                                 const struct elf_section *previous)
{
	for (size_t i = previous ? previous->index + 1 : 0; file && i < file->sections.count; i++) {
		const struct elf_section *section = &file->sections.items[i];
		if (section->type == SHT_NOBITS || !section->size)
			continue;
		if (strcmp(section->name, name) == 0 ||
		    (has_old_compression(section) && name[0] == '.' && strcmp(section->name + 2, name + 1) == 0))
			return section;
	}
	return NULL;
}

const struct elf_section *elf_section_named(const struct elf_file *file, const char *name)
{
	return elf_next_section_named(file, name, NULL);
}

const struct elf_section *elf_section_of_type(const struct elf_file *file, uint32_t type,
                                              const struct elf_section *previous)
{
	for (size_t i = previous ? previous->index + 1 : 0; i < file->sections.count; i++)
		if (file->sections.items[i].type == type)
			return &file->sections.items[i];
	return NULL;
}

const struct elf_section *elf_section_at(const struct elf_file *file, link_addr address)
{
	VEC_EACH (section, &file->sections) {
		/* .tbss has addresses, but what follows it uses them again. */
		bool takes_room = section->type != SHT_NOBITS || !(section->flags & SHF_TLS);
		if (address.value - section->address.value < section->size && (section->flags & SHF_ALLOC) &&
		    takes_room)
			return section;
	}
	return NULL;
}

bool elf_section_is_compressed(const struct elf_section *section)
{
	return (section->flags & SHF_COMPRESSED) || has_old_compression(section);
}

/* Bytes that have been inflated are not read again, and need not stay in memory. */
static void release_pages(struct elf_file *file, struct span bytes)
{
	size_t page = (size_t)getpagesize(), lead = -(uintptr_t)bytes.bytes % page;
	if (!elf_reader_of(file)->copy && bytes.size > lead + page)
		madvise((void *)(bytes.bytes + lead), (bytes.size - lead) / page * page, MADV_DONTNEED);
}

static struct error *inflate_contents(struct elf_file *file, const struct elf_section *section,
                                      struct section_contents *contents)
{
	struct cursor cursor = cursor_of(contents->bytes);
	uint32_t compression = cursor_u32(&cursor);
	uint64_t size;
	if (!(section->flags & SHF_COMPRESSED)) {
		compression = SECTION_ZLIB;
		size = bswap_64(cursor_u64(&cursor));
	} else {
		size_t word = file->is_64_bit ? 8 : 4;
		cursor_seek(&cursor, word);
		size = cursor_unsigned(&cursor, word);
		cursor_take(&cursor, word);
		if (file->is_big_endian) {
			compression = bswap_32(compression);
			size = bswap_64(size) >> (64 - 8 * word);
		}
	}
	if (cursor.failed)
		return error_new("its compression header is cut");
	struct span packed = {cursor.at, cursor_left(&cursor)};
	contents->keeper = section_keeper_new(file, packed, size);
	if (!section_keeper_find(contents->keeper, &contents->bytes)) {
		TRY(inflate_section(compression, packed, size, &contents->copy));
		contents->bytes = (struct span){contents->copy, size};
		section_keeper_write(contents->keeper, contents->bytes);
	}
	release_pages(file, packed);
	return NULL;
}

static struct error *load_contents(struct elf_file *file, const struct elf_section *section,
                                   struct section_contents *contents)
{
	if (!elf_stored_bytes(file, section, &contents->bytes))
		return error_new("runs past the end of the file");
	if (elf_section_is_compressed(section) && contents->bytes.size)
		TRY(inflate_contents(file, section, contents));
	if (file->type == ET_REL && contents->bytes.size && module_relocates(file, section)) {
		if (!contents->copy)
			contents->copy = memcpy(memory_resize(NULL, contents->bytes.size, 1), contents->bytes.bytes,
			                        contents->bytes.size);
		contents->bytes.bytes = contents->copy;
		module_relocate(file, section, contents->copy, contents->bytes.size);
	}
	return NULL;
}

struct error *elf_section_read(struct elf_file *file, const struct elf_section *section, struct span *bytes)
{
	*bytes = (struct span){0};
	if (!section)
		return NULL;
	struct section_contents *contents = &elf_reader_of(file)->contents[section->index];
	HOLD_LOCK(&contents->lock);
	if (!contents->is_read)
		contents->error = load_contents(file, section, contents);
	contents->is_read = true;
	if (contents->error)
		return error_new("%s: section %s: %s", file->path, section->name, contents->error->message);
	*bytes = contents->bytes;
	return NULL;
}

struct span elf_section_bytes(struct elf_file *file, const char *name)
{
	struct span bytes;
	error_free(elf_section_read(file, elf_section_named(file, name), &bytes));
	return bytes;
}
