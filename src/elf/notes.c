#include "elf/elf_file.h"

#include <byteswap.h>

static uint32_t read_word(struct cursor *cursor, bool is_big_endian)
{
	uint32_t word = cursor_u32(cursor);
	return is_big_endian ? bswap_32(word) : word;
}

/* The last note's padding may be left out. */
static void skip_padding(struct cursor *cursor, uint64_t alignment)
{
	size_t padding = -cursor_position(cursor) & (alignment - 1);
	cursor_take(cursor, padding < cursor_left(cursor) ? padding : cursor_left(cursor));
}

static struct build_id scan_notes(struct span notes, uint64_t alignment, bool is_big_endian)
{
	struct cursor cursor = cursor_of(notes);
	while (cursor_left(&cursor)) {
		uint32_t name_size = read_word(&cursor, is_big_endian), size = read_word(&cursor, is_big_endian);
		uint32_t type = read_word(&cursor, is_big_endian);
		const char *name = cursor_take(&cursor, name_size);
		skip_padding(&cursor, alignment);
		const void *contents = cursor_take(&cursor, size);
		skip_padding(&cursor, alignment);
		if (name && contents && type == NT_GNU_BUILD_ID && name_size == sizeof(ELF_NOTE_GNU) &&
		    memcmp(name, ELF_NOTE_GNU, name_size) == 0)
			return build_id_from(contents, size);
	}
	return (struct build_id){0};
}

struct build_id elf_notes_build_id(struct span notes, uint64_t alignment, bool is_big_endian)
{
	/* Linker scripts gather notes of both alignments in one section, which then claims the larger. */
	struct build_id id = alignment == 8 ? scan_notes(notes, 8, is_big_endian) : (struct build_id){0};
	return id.size ? id : scan_notes(notes, 4, is_big_endian);
}
