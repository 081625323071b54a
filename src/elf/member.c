#include "elf/member.h"

#include "base/memory.h"

#include <elf.h>
#include <inttypes.h>
#include <sys/param.h>

/* What is mapped starts on a page. No library has a gigabyte before its code. */
enum { SMALLEST_PAGE = 4096, MEMBER_START_DISTANCE_LIMIT = 1 << 30 };

/* From PKWARE's APPNOTE.TXT, section 4.3.7. The name and the extra field follow the header. */
#define ZIP_MAGIC "PK\3\4"
enum { ZIP_STORED_SIZE = 18, ZIP_HEADER_SIZE = 30, ZIP_HEADER_LIMIT = ZIP_HEADER_SIZE + 2 * UINT16_MAX };

struct zip_entry {
	struct span name;
	uint64_t start, size; /* The size is 0, or all ones, where only the directory has it. */
};

static bool is_elf_at(struct span archive, uint64_t offset)
{
	return offset < archive.size && archive.size - offset >= SELFMAG &&
	       memcmp(archive.bytes + offset, ELFMAG, SELFMAG) == 0;
}

/* The next header that starts from `*from` on, and before `end`. */
static bool next_zip_entry(struct span archive, uint64_t *from, uint64_t end, struct zip_entry *entry)
{
	const uint8_t *header = *from < end ? memmem(archive.bytes + *from, end - *from, ZIP_MAGIC, 4) : NULL;
	if (!header)
		return false;
	*from = (uint64_t)(header - archive.bytes) + 1;
	struct cursor fields = cursor_of(archive);
	cursor_seek(&fields, *from - 1 + ZIP_STORED_SIZE);
	entry->size = cursor_u32(&fields);
	cursor_u32(&fields); /* Its size when it is inflated. */
	uint16_t name_size = cursor_u16(&fields), extra_size = cursor_u16(&fields);
	entry->name = (struct span){cursor_take(&fields, name_size), name_size};
	cursor_take(&fields, extra_size);
	entry->start = cursor_position(&fields);
	return !fields.failed;
}

static char *name_of_member(struct span archive, uint64_t start)
{
	struct zip_entry entry;
	for (uint64_t from = start - MIN(start, ZIP_HEADER_LIMIT); next_zip_entry(archive, &from, start, &entry);)
		if (entry.start == start && entry.name.size && entry.name.size < PATH_MAX / 2)
			return string_format("%.*s", (int)entry.name.size, entry.name.bytes);
	return string_format("%#" PRIx64, start);
}

char *elf_member_at(struct span archive, uint64_t offset, uint64_t *start)
{
	if (offset >= archive.size || is_elf_at(archive, 0))
		return NULL;
	for (*start = offset - offset % SMALLEST_PAGE; *start && offset - *start < MEMBER_START_DISTANCE_LIMIT;
	     *start -= SMALLEST_PAGE)
		if (is_elf_at(archive, *start))
			return name_of_member(archive, *start);
	return NULL;
}

static struct span member_from(struct span archive, uint64_t start, uint64_t size)
{
	return (struct span){archive.bytes + start, MIN(size ? size : UINT64_MAX, archive.size - start)};
}

struct span elf_member_named(struct span archive, const char *name)
{
	char *end;
	uint64_t start = strtoull(name, &end, 16);
	if (strncmp(name, "0x", 2) == 0 && !*end && is_elf_at(archive, start))
		return member_from(archive, start, 0);
	struct zip_entry entry;
	for (uint64_t from = 0; next_zip_entry(archive, &from, archive.size, &entry);)
		if (entry.name.size == strlen(name) && memcmp(entry.name.bytes, name, entry.name.size) == 0 &&
		    is_elf_at(archive, entry.start))
			return member_from(archive, entry.start, entry.size);
	return (struct span){0};
}

size_t elf_member_archive_length(const char *path)
{
	const char *last = path;
	for (const char *found = path; (found = strstr(found, ELF_MEMBER_SEPARATOR)); found++)
		last = found;
	return (size_t)(last - path);
}
