/* Inside debuginfo/: the DWARF sections of one file, or one unit's share of a package, and libdw's handle on them. */
#pragma once
#include "base/arena.h"
#include "debuginfo/debuginfo.h"

#include <elfutils/libdw.h>

enum debug_section {
	/* What libdw gets. */
	DEBUG_INFO,
	DEBUG_TYPES,
	DEBUG_ABBREV,
	DEBUG_STR,
	DEBUG_LINE_STR,
	DEBUG_STR_OFFSETS,
	/* What is read here. */
	DEBUG_LINE,
	DEBUG_RNGLISTS,
	DEBUG_RANGES,
	DEBUG_ADDR,
	DEBUG_ARANGES,
	/* What only types need. */
	DEBUG_LOCLISTS,
	DEBUG_LOC,
	DEBUG_SECTION_COUNT,
};

struct section_share {
	uint32_t offset, size;
};

struct dwarf_file {
	struct elf_file *elf;
	const struct debuginfo_host *host;
	bool is_split;   /* Its sections' names end in ".dwo". */
	bool is_package; /* Only `shares` of them are this unit's. */
	struct section_share shares[DEBUG_SECTION_COUNT];
	Dwarf *dwarf;

	struct arena arena;
	bool is_read[DEBUG_SECTION_COUNT];
	struct span sections[DEBUG_SECTION_COUNT];
	Elf *shell;
};

/* Fill in the members before `dwarf` first. Close the file whether or not this succeeds. */
MUST_CHECK struct error *dwarf_file_start(struct dwarf_file *file);
void dwarf_file_close(struct dwarf_file *file);
/* Inflated on first use. Empty, with a notice, where it is damaged. */
struct span dwarf_file_section(struct dwarf_file *file, enum debug_section section);
/* A cursor over the whole section that stands at `offset`. */
struct cursor dwarf_file_cursor(struct dwarf_file *file, enum debug_section section, uint64_t offset);

/* Reads the length that starts a unit or table, and returns a cursor over the rest of it. */
static inline struct cursor take_length_prefixed(struct cursor *cursor, uint8_t *offset_size)
{
	uint64_t length = cursor_u32(cursor);
	*offset_size = length == UINT32_MAX ? 8 : 4;
	return cursor_slice(cursor, length == UINT32_MAX ? cursor_u64(cursor) : length);
}
