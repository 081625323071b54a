/* Addresses and symbols of the kernel and its modules. */
#include "image/kernel.h"

#include "image/kallsyms.h"

const struct error *named_kallsyms(struct image_set *set, struct kallsyms **kallsyms)
{
	if (once_begin(&set->kallsyms_once)) {
		if (set->search.kallsyms)
			set->kallsyms_error = kallsyms_read(set->search.kallsyms, &set->named_kallsyms);
		once_end(&set->kallsyms_once);
	}
	*kallsyms = set->named_kallsyms;
	return set->kallsyms_error;
}

/* Nothing in a list of symbols ties it to a build. That it has the recorded boot's addresses comes nearest. */
static void doubt_other_boot(const struct image *kernel, const struct kallsyms *kallsyms, const char *path)
{
	uint64_t listed = kallsyms ? kallsyms_address(kallsyms, kernel->reference_symbol) : 0;
	if (listed && kernel->first.page_offset && listed != kernel->first.page_offset)
		notices_add(
			kernel->set->notices, NOTICE_WARNING,
			"%s is not from the recorded boot, and nothing shows that it is from the same kernel; if it "
			"is not, the kernel's symbols are wrong",
			path);
}

static struct kallsyms *find_kallsyms(struct image *kernel)
{
	struct image_set *set = kernel->set;
	struct kallsyms *kallsyms;
	if (named_kallsyms(set, &kallsyms) || kallsyms) {
		doubt_other_boot(kernel, kallsyms, set->search.kallsyms);
		return kallsyms;
	}
	AUTO_FREE char *cached = path_in_cache(set, &kernel->first.build_id, "kallsyms");
	AUTO_FREE char *running = string_format("%s/proc/kallsyms", set->search.running_system);
	if (cached)
		error_free(kallsyms_read(cached, &kallsyms));
	if (!kallsyms && kernel_is_running(kernel))
		notices_add_error(set->notices, NOTICE_WARNING, kallsyms_read(running, &kallsyms));
	if (!kernel->first.build_id.size)
		doubt_other_boot(kernel, kallsyms, running);
	return kallsyms;
}

/* Of the kernel that the image is or belongs to; NULL where there is none. */
static const struct kallsyms *kernel_kallsyms(struct image *image)
{
	struct image *kernel =
		image->kind == IMAGE_KERNEL ? image : image_set_kernel(image->set, image->first.kernel_release);
	if (once_begin(&kernel->kallsyms_once)) {
		kernel->kallsyms = find_kallsyms(kernel);
		once_end(&kernel->kallsyms_once);
	}
	return kernel->kallsyms;
}

static uint64_t address_in_kallsyms(struct image *image, const char *name)
{
	const struct kallsyms *kallsyms = kernel_kallsyms(image);
	return kallsyms ? kallsyms_address(kallsyms, name) : 0;
}

/* A stripped kernel's first segment starts at _text. */
static uint64_t address_in_file(struct image *image, struct elf_file *file, const char *name)
{
	struct elf_symbols symbols = elf_file_symbols(file, SHT_SYMTAB);
	const struct elf_segment *first = elf_segment_of_type(file, PT_LOAD);
	VEC_EACH (symbol, &symbols)
		if (symbol->binding != STB_LOCAL && strcmp(symbol->name, name) == 0)
			return symbol->value;
	uint64_t wanted = strcmp(name, "_text") == 0 ? 0 : address_in_kallsyms(image, name);
	uint64_t text = wanted ? address_in_kallsyms(image, "_text") : 0;
	return (first ? first->address.value : 0) + (text ? wanted - text : 0);
}

/* lld puts arm64's placeholder for veneers before the code, and the loader gives it a size that depends on the CPU. */
static uint64_t module_base(struct image *module, const struct elf_file *file)
{
	const struct elf_section *veneers = elf_section_named(file, ".plt"), *text = elf_section_named(file, ".text");
	if (module->is_named || !veneers || !text || text->index < veneers->index)
		return ELF_MODULE_BASE;
	const struct kallsyms *kallsyms = kernel_kallsyms(module);
	uint64_t room = (kallsyms ? kallsyms_module_start(kallsyms, module->name) : 0) - module->first.start.value;
	if (room < module->first.length)
		return text->address.value - room;
	notices_add(module->set->notices, NOTICE_WARNING,
	            "%s: the recording does not say where its code starts, so its symbols and types may be wrong; give "
	            "that boot's /proc/kallsyms with --kallsyms",
	            file->path);
	return ELF_MODULE_BASE;
}

static uint64_t find_base(struct image *image)
{
	struct elf_file *file = image_headers(image);
	if (image->kind == IMAGE_MODULE)
		return file ? module_base(image, file) : image->first.start.value;
	if (!file)
		return image->first.page_offset;
	uint64_t reference = address_in_file(image, file, image->reference_symbol);
	if (image->first.page_offset || image->is_named)
		return reference;
	/* The kernel hid its address from the recorder, so offsets are runtime addresses. */
	uint64_t running = address_in_kallsyms(image, image->reference_symbol);
	if (!running)
		notices_add(image->set->notices, NOTICE_WARNING,
		            "the recording does not say where the kernel was loaded, so kernel symbols are right only "
		            "without "
		            "KASLR; give that boot's /proc/kallsyms with --kallsyms");
	return running ? reference - running : 0;
}

link_addr kernel_base(struct image *image)
{
	if (once_begin(&image->base_once)) {
		image->base.value = find_base(image);
		once_end(&image->base_once);
	}
	return image->base;
}

/* From an address in kallsyms to a link address. */
static uint64_t kallsyms_shift(struct image *image, const struct kallsyms *kallsyms)
{
	struct elf_file *file = image_headers(image);
	if (image->kind == IMAGE_MODULE)
		return kernel_base(image).value - kallsyms_module_start(kallsyms, image->name);
	uint64_t listed = kallsyms_address(kallsyms, image->reference_symbol);
	uint64_t linked = file ? address_in_file(image, file, image->reference_symbol) : image->first.page_offset;
	return listed && linked ? linked - listed : 0;
}

void kernel_add_symbols(struct image *image, struct symbol_table *table)
{
	const struct kallsyms *kallsyms = kernel_kallsyms(image);
	bool is_module = image->kind == IMAGE_MODULE;
	if (kallsyms)
		kallsyms_add_symbols(kallsyms, is_module ? image->name : "", kallsyms_shift(image, kallsyms), table);
	if (is_module)
		return;
	if (!kallsyms)
		notices_add(image->set->notices, NOTICE_WARNING,
		            "there are no symbols for the recorded kernel; name its vmlinux with --vmlinux, or a copy "
		            "of its "
		            "/proc/kallsyms with --kallsyms");
	else if (image_binary_problem(image) && image->set->search.kallsyms)
		notices_add(image->set->notices, NOTICE_NOTE,
		            "kallsyms gives the kernel's symbols alone; its types need --vmlinux, with a vmlinux that "
		            "has DWARF "
		            "or a vmlinuz that has BTF");
}

static struct link_range between(struct image *image, const char *first, const char *last)
{
	const struct symbol *start = image_symbol_named(image, first), *end = image_symbol_named(image, last);
	return start && end ? (struct link_range){start->range.start, end->range.start} : (struct link_range){0};
}

const struct kernel_regions *kernel_regions(struct image *image)
{
	if (once_begin(&image->regions_once)) {
		image->regions = (struct kernel_regions){
			.code = between(image, "_stext", "_etext"),
			.read_only = between(image, "__start_rodata", "__end_rodata"),
			.written_at_boot = between(image, "__start_ro_after_init", "__end_ro_after_init"),
			.data = between(image, "_sdata", "_end"),
			.per_cpu = between(image, "__per_cpu_start", "__per_cpu_end"),
		};
		once_end(&image->regions_once);
	}
	return &image->regions;
}
