/* Builds small 64-bit ELF files, and folders to put them in. */
#pragma once
#include "base/vec.h"
#include "elf/elf_file.h"

typedef VEC(uint8_t) made_up_bytes;

/* Zero-initialise it, and set `type` and `machine`. */
struct made_up_elf {
	uint16_t type, machine;
	made_up_bytes contents, names;
	VEC(Elf64_Shdr) sections;
	VEC(Elf64_Phdr) segments;
	VEC(Elf64_Sym) symbols;
};

void append_bytes(made_up_bytes *bytes, const void *more, size_t size);
/* Takes the type, flags, address, alignment, link and info from `header`. An allocated section of a file that is not
 * relocatable also gets a segment. Returns its index. Section 1 is the symbol table. */
uint16_t elf_add_section(struct made_up_elf *elf, const char *name, Elf64_Shdr header, const void *bytes, size_t size);
uint16_t elf_add_code(struct made_up_elf *elf, const char *name, uint64_t address, const void *bytes, size_t size);
void elf_add_build_id(struct made_up_elf *elf, const char *id);
/* Returns its index. */
uint32_t elf_add_symbol(struct made_up_elf *elf, const char *name, uint8_t binding, uint8_t type, uint16_t section,
                        uint64_t value, uint64_t size);
/* These three free the builder. */
made_up_bytes elf_finish(struct made_up_elf *elf);
struct elf_file *elf_finish_and_open(struct made_up_elf *elf);
void elf_finish_and_write(struct made_up_elf *elf, const char *path);

/* cmocka fixtures: the test runs in a new empty folder. */
int enter_scratch_folder(void **state);
int leave_scratch_folder(void **state);
/* Makes the folders on the way too. */
void write_test_file(const char *path, const void *bytes, size_t size);
