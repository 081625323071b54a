/* One ELF file of any class and byte order, as plain data. Thread-safe; answers live until it is closed.
 *
 * A relocatable file (a kernel module) reads as if it had been loaded: its sections get addresses in the order
 * that the kernel's loader gives them, its symbols follow, and section bytes come with their relocations applied. */
#pragma once
#include "base/address.h"
#include "base/arch.h"
#include "base/build_id.h"
#include "base/cache.h"
#include "base/cursor.h"
#include "base/error.h"

#include <elf.h>

/* The most that one section, or one compressed file, may inflate to. */
#define ELF_INFLATED_LIMIT (UINT64_C(16) << 30)

/* Where a relocatable file's text starts. Each symbol that it imports gets made-up addresses after its data. */
#define ELF_MODULE_BASE UINT64_C(0xffffffffc0000000)
enum { ELF_IMPORT_SIZE = 32 * 1024 };

struct elf_segment {
	uint32_t type, flags; /* PT_*, PF_* */
	file_offset offset;
	link_addr address;
	uint64_t file_size, memory_size, alignment;
};

struct elf_section {
	const char *name; /* Never NULL. */
	uint32_t index, type, link, info;
	uint64_t flags;
	link_addr address;
	file_offset offset;
	uint64_t size; /* As stored, so compressed where the section is. */
	uint64_t alignment, entry_size;
};

struct elf_file {
	const char *path;
	struct span contents;   /* Of a compressed file, after inflating. */
	uint16_t type, machine; /* ET_*, EM_* */
	enum arch arch;
	bool is_64_bit, is_big_endian;
	link_addr entry;
	struct build_id build_id;
	struct {
		const struct elf_segment *items;
		size_t count;
	} segments;
	struct {
		const struct elf_section *items; /* By index. */
		size_t count;
	} sections;
};

#define AUTO_ELF CLEANUP(elf_file_close_pointee)

/* Also opens a file compressed with gzip, xz or zstd, and an x86 vmlinuz. Reads only the headers and notes.
 * The path may be that of an archive's member: see member.h. */
MUST_CHECK struct error *elf_file_open(const char *path, struct elf_file **file);
/* The same for bytes in memory, which it copies. `name` stands for the path in messages. */
MUST_CHECK struct error *elf_file_from_bytes(const char *name, struct span bytes, struct elf_file **file);
void elf_file_close(struct elf_file *file);
void elf_file_close_pointee(struct elf_file **file);

/* Stands in for the build id of a file that has none: its size, and two checksums of all its bytes. The values are
 * stored, in recordings and in the cache. */
enum { ELF_FINGERPRINT_SIZE = 16 };
struct build_id elf_fingerprint(const struct elf_file *file);

/* The first section with this name that has contents (.zdebug_x counts as .debug_x), or NULL. `file` may be NULL. */
const struct elf_section *elf_section_named(const struct elf_file *file, const char *name);
const struct elf_section *elf_next_section_named(const struct elf_file *file, const char *name,
                                                 const struct elf_section *previous);
bool elf_section_is_compressed(const struct elf_section *section);
/* The next section of this type after `previous`, which is NULL for the first; or NULL. */
const struct elf_section *elf_section_of_type(const struct elf_file *file, uint32_t type,
                                              const struct elf_section *previous);
/* The allocated section that holds the address, or NULL. */
const struct elf_section *elf_section_at(const struct elf_file *file, link_addr address);
/* Inflated and relocated on first use; several sections may inflate at once. Empty where `section` is NULL. */
MUST_CHECK struct error *elf_section_read(struct elf_file *file, const struct elf_section *section, struct span *bytes);
/* Before any large section is read. The cache's folder must outlive the file. */
void elf_keep_sections_in(struct elf_file *file, struct cache cache);
/* The same by name, for callers to whom a damaged section is as good as none. `file` may be NULL. */
struct span elf_section_bytes(struct elf_file *file, const char *name);

/* The first segment of this type, or NULL. */
const struct elf_segment *elf_segment_of_type(const struct elf_file *file, uint32_t type);
/* The PT_LOAD segment whose memory holds the address, or NULL. */
const struct elf_segment *elf_segment_at(const struct elf_file *file, link_addr address);
/* Through the program headers, preferring the executable segment where several share the offset's page. */
bool elf_code_address(const struct elf_file *file, file_offset offset, link_addr *address);
/* From `address` to the end of the file-backed part of its segment; empty where there is none. */
struct span elf_bytes_at(struct elf_file *file, link_addr address);

struct elf_symbol {
	const char *name; /* Never NULL; it may end in a version. */
	uint64_t value, size;
	uint32_t section;      /* An index, or SHN_UNDEF, SHN_ABS or SHN_COMMON. */
	uint8_t type, binding; /* STT_*, STB_* */
};

struct elf_symbols {
	const struct elf_symbol *items; /* By index. */
	size_t count;
};

/* Every entry of the SHT_SYMTAB or the SHT_DYNSYM table; empty where there is none. */
struct elf_symbols elf_file_symbols(struct elf_file *file, uint32_t table_type);

struct elf_relocation {
	link_addr address;
	int64_t addend;
	const struct elf_symbol *symbol; /* Or NULL. */
	uint32_t type;                   /* R_* */
};

struct elf_relocations {
	const struct elf_relocation *items;
	size_t count;
};

/* What the dynamic loader applies (SHT_RELA and SHT_REL; with SHT_RELR the word already holds its link-time
 * address), by rising address. */
struct elf_relocations elf_dynamic_relocations(struct elf_file *file);
/* The one of those that applies at `address`, or NULL. */
const struct elf_relocation *elf_relocation_at(struct elf_file *file, link_addr address);

/* The build id in a run of notes aligned to 4 or 8 bytes, such as /sys/kernel/notes; its size is 0 without one. */
struct build_id elf_notes_build_id(struct span notes, uint64_t alignment, bool is_big_endian);
