/* What the kernel's loader does to a module: see kernel/module/main.c and arch/ARCH/kernel/module.c in Linux 6. */
#include "base/compare_text.h"
#include "elf/elf_reader.h"

#include <sys/param.h>

enum { GROUP_ALIGNMENT = 4096 };

/* The loader puts each group in memory of its own, so only offsets within the text agree with a running kernel. */
enum group { GROUP_TEXT, GROUP_READ_ONLY, GROUP_DATA, GROUP_INIT, GROUP_COUNT };

static enum group group_of(const struct elf_section *section)
{
	if (starts_with(section->name, ".init"))
		return GROUP_INIT;
	return section->flags & SHF_EXECINSTR ? GROUP_TEXT : section->flags & SHF_WRITE ? GROUP_DATA : GROUP_READ_ONLY;
}

static uint64_t align_up(uint64_t address, uint64_t alignment)
{
	return alignment ? (address + alignment - 1) & ~(alignment - 1) : address;
}

uint64_t module_lay_out(struct elf_section *sections, size_t count)
{
	uint64_t next = ELF_MODULE_BASE;
	for (enum group group = GROUP_TEXT; group < GROUP_COUNT; group++) {
		for (struct elf_section *section = sections; section < sections + count; section++) {
			if (!(section->flags & SHF_ALLOC) || group_of(section) != group)
				continue;
			section->address.value = align_up(next, section->alignment);
			next = section->address.value + section->size;
		}
		next = align_up(next, GROUP_ALIGNMENT);
	}
	return next + ELF_IMPORT_SIZE;
}

/* A relocation writes `bit_count` bits of its value, from `from_bit` up, at `to_bit` of a word of `size` bytes. */
static const struct relocation_rule {
	uint16_t machine;
	uint16_t type;
	enum { ABSOLUTE, RELATIVE, PAGE_RELATIVE } base;
	uint8_t size, from_bit, bit_count, to_bit;
} rules[] = {
	{EM_X86_64, R_X86_64_32, ABSOLUTE, 4, 0, 32, 0},
	{EM_X86_64, R_X86_64_64, ABSOLUTE, 8, 0, 64, 0},
	{EM_X86_64, R_X86_64_32S, ABSOLUTE, 4, 0, 32, 0},
	{EM_X86_64, R_X86_64_PC32, RELATIVE, 4, 0, 32, 0},
	{EM_X86_64, R_X86_64_PLT32, RELATIVE, 4, 0, 32, 0},
	{EM_X86_64, R_X86_64_PC64, RELATIVE, 8, 0, 64, 0},
	{EM_AARCH64, R_AARCH64_ABS32, ABSOLUTE, 4, 0, 32, 0},
	{EM_AARCH64, R_AARCH64_ABS64, ABSOLUTE, 8, 0, 64, 0},
	{EM_AARCH64, R_AARCH64_PREL32, RELATIVE, 4, 0, 32, 0},
	{EM_AARCH64, R_AARCH64_PREL64, RELATIVE, 8, 0, 64, 0},
	{EM_AARCH64, R_AARCH64_CALL26, RELATIVE, 4, 2, 26, 0},
	{EM_AARCH64, R_AARCH64_JUMP26, RELATIVE, 4, 2, 26, 0},
	{EM_AARCH64, R_AARCH64_CONDBR19, RELATIVE, 4, 2, 19, 5},
	{EM_AARCH64, R_AARCH64_LD_PREL_LO19, RELATIVE, 4, 2, 19, 5},
	{EM_AARCH64, R_AARCH64_TSTBR14, RELATIVE, 4, 2, 14, 5},
	/* adr and adrp keep their number in two parts. */
	{EM_AARCH64, R_AARCH64_ADR_PREL_LO21, RELATIVE, 4, 0, 2, 29},
	{EM_AARCH64, R_AARCH64_ADR_PREL_LO21, RELATIVE, 4, 2, 19, 5},
	{EM_AARCH64, R_AARCH64_ADR_PREL_PG_HI21, PAGE_RELATIVE, 4, 12, 2, 29},
	{EM_AARCH64, R_AARCH64_ADR_PREL_PG_HI21, PAGE_RELATIVE, 4, 14, 19, 5},
	{EM_AARCH64, R_AARCH64_ADD_ABS_LO12_NC, ABSOLUTE, 4, 0, 12, 10},
	{EM_AARCH64, R_AARCH64_LDST8_ABS_LO12_NC, ABSOLUTE, 4, 0, 12, 10},
	{EM_AARCH64, R_AARCH64_LDST16_ABS_LO12_NC, ABSOLUTE, 4, 1, 11, 10},
	{EM_AARCH64, R_AARCH64_LDST32_ABS_LO12_NC, ABSOLUTE, 4, 2, 10, 10},
	{EM_AARCH64, R_AARCH64_LDST64_ABS_LO12_NC, ABSOLUTE, 4, 3, 9, 10},
	{EM_AARCH64, R_AARCH64_LDST128_ABS_LO12_NC, ABSOLUTE, 4, 4, 8, 10},
};

static void apply_rule(const struct relocation_rule *rule, uint64_t target, uint64_t place, uint8_t *bytes)
{
	const uint64_t page_mask = ~UINT64_C(0xfff), mask = UINT64_MAX >> (64 - rule->bit_count);
	uint64_t value = target, word = 0;
	if (rule->base != ABSOLUTE)
		value = rule->base == RELATIVE ? target - place : (target & page_mask) - (place & page_mask);
	memcpy(&word, bytes, rule->size);
	word = (word & ~(mask << rule->to_bit)) | (value >> rule->from_bit & mask) << rule->to_bit;
	memcpy(bytes, &word, rule->size);
}

static const struct elf_section *relocations_for(const struct elf_file *file, const struct elf_section *section)
{
	VEC_EACH (table, &file->sections)
		if (table->type == SHT_RELA && table->info == section->index)
			return table;
	return NULL;
}

bool module_relocates(const struct elf_file *file, const struct elf_section *section)
{
	return relocations_for(file, section) != NULL;
}

void module_relocate(struct elf_file *file, const struct elf_section *section, uint8_t *bytes, size_t size)
{
	AUTO_VEC relocation_vec relocations = {0};
	elf_read_relocations(file, relocations_for(file, section), &relocations);
	VEC_EACH (relocation, &relocations) {
		uint64_t offset = relocation->address.value;
		uint64_t target = (relocation->symbol ? relocation->symbol->value : 0) + (uint64_t)relocation->addend;
		for (const struct relocation_rule *rule = rules; rule < rules + COUNT_OF(rules); rule++)
			if (rule->type == relocation->type && rule->machine == file->machine && offset < size &&
			    rule->size <= size - offset)
				apply_rule(rule, target, section->address.value + offset, bytes + offset);
	}
}
