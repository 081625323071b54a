/* Inside elf/: the state behind a struct elf_file. */
#pragma once
#include "base/arena.h"
#include "base/vec.h"
#include "elf/elf_file.h"

#include <gelf.h>
#include <pthread.h>

struct section_contents {
	pthread_mutex_t lock;
	bool is_read;
	struct span bytes;
	struct error *error;
	void *copy; /* What `bytes` points to, where that is not the file. */
	struct section_keeper *keeper;
};

struct symbol_cache {
	bool is_read;
	struct elf_symbols symbols;
};

typedef VEC(struct elf_relocation) relocation_vec;

struct elf_reader {
	struct elf_file file;
	struct span mapping;
	void *copy;
	struct section_contents *contents; /* By section index. */
	struct cache cache;
	uint64_t imports_start; /* Of a relocatable file. */

	pthread_mutex_t relocations_lock;
	bool has_relocations;
	relocation_vec relocations;

	pthread_mutex_t lock; /* Guards libelf and all that follows. Taken after the other locks. */
	Elf *elf;
	struct arena arena;
	struct symbol_cache static_symbols, dynamic_symbols;
};

static inline struct elf_reader *elf_reader_of(struct elf_file *file)
{
	return (struct elf_reader *)file;
}

/* A section's bytes as the file stores them; false where they lie outside it. */
bool elf_stored_bytes(const struct elf_file *file, const struct elf_section *section, struct span *bytes);
/* Appends the entries of a SHT_RELA or SHT_REL section. */
void elf_read_relocations(struct elf_file *file, const struct elf_section *section, relocation_vec *relocations);

/* kept_sections.c. It is NULL for a section that is not to be kept, and the others then do nothing. */
struct section_keeper *section_keeper_new(struct elf_file *file, struct span packed, uint64_t size);
/* The contents live as long as the keeper. */
bool section_keeper_find(struct section_keeper *keeper, struct span *contents);
/* The contents must outlive the keeper. */
void section_keeper_write(struct section_keeper *keeper, struct span contents);
void section_keeper_free(struct section_keeper *keeper);

/* Gives a relocatable file's sections their addresses, and returns the first free address after them. */
uint64_t module_lay_out(struct elf_section *sections, size_t count);
bool module_relocates(const struct elf_file *file, const struct elf_section *section);
/* Applies to `bytes`, a copy of the section, the relocations that the file has for it. */
void module_relocate(struct elf_file *file, const struct elf_section *section, uint8_t *bytes, size_t size);
