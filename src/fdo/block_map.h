/* The basic blocks that clang lists in SHT_LLVM_BB_ADDR_MAP sections, in every version from clang 12's to 5. */
#pragma once
#include "base/vec.h"
#include "elf/elf_file.h"

enum { SHT_BLOCK_MAP_UNVERSIONED = 0x6fff4c08, SHT_BLOCK_MAP = 0x6fff4c0a };

struct mapped_block {
	link_addr address;
	uint32_t size;
	uint32_t id;       /* What a cluster file calls it. */
	uint32_t function; /* An index. */
	bool is_entry, is_landing_pad, can_fall_through;
};

struct mapped_function {
	uint32_t first_block, block_count;
};

struct block_map {
	VEC(struct mapped_function) functions;
	VEC(struct mapped_block) blocks; /* As listed: each function's together, its entry first. */
	unsigned version;                /* The lowest met; 0 for a section without one. */
};

#define AUTO_BLOCK_MAP CLEANUP(block_map_free)

/* Adds to `map`, which starts as zeros. A file without a map is an error that says how to build one. */
MUST_CHECK struct error *block_map_read(struct elf_file *file, struct block_map *map);
/* One section of a 64-bit file; `path` is for messages. */
MUST_CHECK struct error *block_map_parse(const char *path, uint32_t section_type, struct span bytes,
                                         struct block_map *map);
void block_map_free(struct block_map *map);
