/* What lies at an image's addresses. */
#include "base/compare_text.h"
#include "image/kernel.h"

#include <sys/param.h>

enum { PAGE_SIZE = 4096, WORD_SIZE = 8, ARM64_THREAD_CONTROL_SIZE = 16 };

bool image_has_fixed_addresses(struct image *image)
{
	return image_is_kernel(image) || (image_headers(image) && image_headers(image)->type != ET_DYN);
}

/* objcopy rewrites a debug file's offsets. The mapping still tells where its one code segment was. */
static bool code_address_without_binary(const struct image *image, const struct elf_file *debug_file,
                                        file_offset offset, link_addr *address)
{
	const struct elf_segment *code = NULL;
	VEC_EACH (segment, &debug_file->segments) {
		if (segment->type != PT_LOAD || !(segment->flags & PF_X))
			continue;
		if (code)
			return false;
		code = segment;
	}
	const struct mapped_code *mapped = &image->first.code;
	uint64_t slack = code ? code->address.value % PAGE_SIZE : 0;
	if (!code || roundup(slack + code->memory_size, PAGE_SIZE) != mapped->length)
		return false;
	address->value = code->address.value - slack + (offset.value - mapped->page_offset);
	return true;
}

bool image_code_address(struct image *image, file_offset offset, link_addr *address)
{
	if (image->kind == IMAGE_JIT || image->kind == IMAGE_OTHER || image_is_kernel(image)) {
		address->value = (image_is_kernel(image) ? kernel_base(image).value : 0) + offset.value;
		return true;
	}
	if (image_binary(image))
		return elf_code_address(image->binary, (file_offset){offset.value + image->offset_shift}, address);
	return image_debug_file(image) && code_address_without_binary(image, image->debug_file, offset, address);
}

struct span image_bytes(struct image *image, link_addr address)
{
	if (image_binary(image))
		return elf_bytes_at(image->binary, address);
	if (image->kind == IMAGE_JIT)
		return jit_bytes(image, address);
	return image->live_core >= 0 ? kernel_live_bytes(image, address) : (struct span){0};
}

static bool is_named(const struct elf_section *section, const char *start)
{
	return starts_with(section->name, start);
}

static enum region region_in_file(const struct elf_file *file, link_addr address)
{
	const struct elf_section *section = elf_section_at(file, address);
	if (!section) {
		const struct elf_segment *segment = file->sections.count ? NULL : elf_segment_at(file, address);
		if (!segment)
			return REGION_NONE;
		return segment->flags & PF_X ? REGION_CODE : segment->flags & PF_W ? REGION_DATA : REGION_READ_ONLY;
	}
	if (section->flags & SHF_EXECINSTR)
		return REGION_CODE;
	if (is_named(section, ".got"))
		return REGION_GOT;
	if (is_named(section, ".data..percpu"))
		return REGION_PER_CPU;
	bool is_constant =
		!(section->flags & SHF_WRITE) || is_named(section, ".rodata") || is_named(section, ".data.rel.ro");
	return is_constant ? REGION_READ_ONLY : REGION_DATA;
}

static enum region region_by_symbols(struct image *image, link_addr address)
{
	const struct kernel_regions *regions = kernel_regions(image);
	if (link_range_has(regions->per_cpu, address))
		return REGION_PER_CPU;
	if (link_range_has(regions->code, address) || image_function_symbol(image, address))
		return REGION_CODE;
	if (link_range_has(regions->read_only, address))
		return REGION_READ_ONLY;
	return link_range_has(regions->data, address) || image_data_symbol(image, address) ? REGION_DATA : REGION_NONE;
}

enum region image_region(struct image *image, link_addr address)
{
	const struct elf_file *file = image_headers(image);
	if (!file && !image_is_kernel(image))
		return REGION_NONE;
	enum region region = file ? region_in_file(file, address) : region_by_symbols(image, address);
	if (region == REGION_READ_ONLY && image->kind == IMAGE_KERNEL &&
	    link_range_has(kernel_regions(image)->written_at_boot, address))
		return REGION_DATA;
	bool is_import = region == REGION_NONE && image->kind == IMAGE_MODULE && image_data_symbol(image, address);
	return is_import ? REGION_DATA : region;
}

bool image_thread_block_offset(struct image *image, int64_t from_thread_pointer, uint64_t *in_block)
{
	const struct elf_file *file = image_headers(image);
	const struct elf_segment *block = file ? elf_segment_of_type(file, PT_TLS) : NULL;
	if (!block)
		return false;
	/* The block keeps its alignment: it ends below the thread pointer on x86-64, and on arm64 follows two words. */
	uint64_t mask = MAX(block->alignment, 1) - 1, start = block->address.value;
	uint64_t block_start = file->arch == ARCH_ARM64
	                               ? ARM64_THREAD_CONTROL_SIZE + ((start - ARM64_THREAD_CONTROL_SIZE) & mask)
	                               : -(block->memory_size + (-(start + block->memory_size) & mask));
	*in_block = (uint64_t)from_thread_pointer - block_start;
	return *in_block < block->memory_size;
}

static bool read_word(struct image *image, link_addr address, uint64_t *word)
{
	struct cursor bytes = cursor_of(image_bytes(image, address));
	*word = cursor_u64(&bytes);
	return !bytes.failed;
}

enum effect {
	SETS_OTHER,
	SETS_OWN_ADDRESS,
	SETS_RESOLVED,
	SETS_SYMBOL,
	SETS_THREAD_OFFSET,
	SETS_MODULE,
	SETS_DESCRIPTOR
};

static enum effect effect_of(enum arch arch, uint32_t type)
{
	static const struct {
		uint32_t x86_64, arm64;
		enum effect effect;
	} effects[] = {
		{R_X86_64_RELATIVE, R_AARCH64_RELATIVE, SETS_OWN_ADDRESS},
		{R_X86_64_IRELATIVE, R_AARCH64_IRELATIVE, SETS_RESOLVED},
		{R_X86_64_64, R_AARCH64_ABS64, SETS_SYMBOL},
		{R_X86_64_GLOB_DAT, R_AARCH64_GLOB_DAT, SETS_SYMBOL},
		{R_X86_64_JUMP_SLOT, R_AARCH64_JUMP_SLOT, SETS_SYMBOL},
		{R_X86_64_TPOFF64, R_AARCH64_TLS_TPREL, SETS_THREAD_OFFSET},
		{R_X86_64_DTPMOD64, R_AARCH64_TLS_DTPMOD, SETS_MODULE},
		{R_X86_64_TLSDESC, R_AARCH64_TLSDESC, SETS_DESCRIPTOR},
	};
	for (size_t i = 0; arch != ARCH_OTHER && i < COUNT_OF(effects); i++)
		if (type == (arch == ARCH_X86_64 ? effects[i].x86_64 : effects[i].arm64))
			return effects[i].effect;
	return SETS_OTHER;
}

static struct loaded_word relocated_word(struct image *image, const struct elf_relocation *relocation)
{
	const struct elf_symbol *symbol = relocation->symbol;
	const char *import =
		symbol && (symbol->section == SHN_UNDEF || symbol->type == STT_GNU_IFUNC) ? symbol->name : NULL;
	uint64_t value = (symbol && !import ? symbol->value : 0) + (uint64_t)relocation->addend;
	const struct symbol *resolver;
	switch (effect_of(image->binary->arch, relocation->type)) {
	case SETS_OWN_ADDRESS:
	case SETS_SYMBOL:
		return (struct loaded_word){import ? WORD_IMPORT : WORD_ADDRESS, value, import};
	case SETS_RESOLVED:
		resolver = image_function_symbol(image, (link_addr){value});
		return resolver ? (struct loaded_word){WORD_IMPORT, 0, resolver->name} : (struct loaded_word){0};
	case SETS_THREAD_OFFSET:
		return (struct loaded_word){WORD_THREAD_OFFSET, value, import};
	case SETS_MODULE: /* Without a symbol the linker has put the offset in the next word. */
		if (!symbol)
			read_word(image, (link_addr){relocation->address.value + WORD_SIZE}, &value);
		return (struct loaded_word){WORD_THREAD_INDEX, value, import};
	case SETS_DESCRIPTOR:
		return (struct loaded_word){WORD_THREAD_INDEX, value, import};
	default:
		return (struct loaded_word){0};
	}
}

struct loaded_word image_loaded_word(struct image *image, link_addr address)
{
	struct elf_file *binary = image_binary(image);
	const struct elf_relocation *relocation = binary ? elf_relocation_at(binary, address) : NULL;
	uint64_t word, in_block;
	if (relocation)
		return relocated_word(image, relocation);
	if (!read_word(image, address, &word) || !word)
		return (struct loaded_word){0};
	const struct symbol *target = image->kind == IMAGE_MODULE ? image_data_symbol(image, (link_addr){word}) : NULL;
	if (target && target->is_import)
		return (struct loaded_word){WORD_IMPORT, word - target->range.start.value, target->name};
	bool may_be_address =
		image_has_fixed_addresses(image) || (binary && elf_section_of_type(binary, SHT_RELR, NULL));
	if (may_be_address && image_region(image, (link_addr){word}) != REGION_NONE)
		return (struct loaded_word){WORD_ADDRESS, word};
	if (image_region(image, address) == REGION_GOT && image_thread_block_offset(image, (int64_t)word, &in_block))
		return (struct loaded_word){WORD_THREAD_OFFSET, in_block};
	return (struct loaded_word){0};
}
