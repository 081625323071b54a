/* The running kernel's code, from /proc/kcore: an ELF core file that is too large to map. */
#include "base/files_seen.h"
#include "base/input_file.h"
#include "image/kallsyms.h"
#include "image/kernel.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

enum { LIVE_CODE_LIMIT = 256 << 20 };

static bool read_at(int core, uint64_t offset, void *bytes, size_t size)
{
	for (ssize_t got; size; size -= (size_t)got, offset += (size_t)got, bytes = (char *)bytes + got)
		if ((got = TEMP_FAILURE_RETRY(pread(core, bytes, size, (off_t)offset))) <= 0)
			return false;
	return true;
}

static bool read_header(int core, Elf64_Ehdr *header)
{
	return read_at(core, 0, header, sizeof(*header)) && memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
	       header->e_ident[EI_CLASS] == ELFCLASS64;
}

/* The code has the addresses of this boot, so it serves only a recording that has them too. */
static bool is_from_this_boot(struct image *image)
{
	AUTO_FREE char *path = string_format("%s/proc/kallsyms", image->set->search.running_system);
	struct kallsyms *running = NULL;
	error_free(kallsyms_read(path, &running));
	uint64_t start = !running                      ? 0
	                 : image->kind == IMAGE_KERNEL ? kallsyms_address(running, image->reference_symbol)
	                                               : kallsyms_module_start(running, image->name);
	kallsyms_free(running);
	return start && start == (image->kind == IMAGE_KERNEL ? image->first.page_offset : image->first.start.value);
}

void kernel_open_core(struct image *image)
{
	AUTO_FREE char *path = string_format("%s/proc/kcore", image->set->search.running_system);
	AUTO_CLOSE int core = -1;
	Elf64_Ehdr header;
	if (kernel_is_running(image))
		error_free(input_open(path, &core));
	if (core < 0 || !read_header(core, &header) || !is_from_this_boot(image))
		return;
	image->live_arch = header.e_machine == EM_X86_64    ? ARCH_X86_64
	                   : header.e_machine == EM_AARCH64 ? ARCH_ARM64
	                                                    : ARCH_OTHER;
	files_seen_note_unrepeatable(path);
	image->live_core = core;
	core = -1;
}

/* The kernel's tables of jump labels and exceptions lie between its text and its data. */
static struct link_range live_range(struct image *image)
{
	if (image->kind == IMAGE_MODULE)
		return (struct link_range){{image->first.start.value},
		                           {image->first.start.value + image->first.length}};
	const struct kernel_regions *regions = kernel_regions(image);
	const struct symbol *tables_end = image_symbol_named(image, "__stop___ex_table");
	uint64_t end = MAX(regions->code.end.value, regions->read_only.end.value);
	return (struct link_range){regions->code.start, {MAX(end, tables_end ? tables_end->range.start.value : 0)}};
}

static struct span read_range(int core, struct link_range range)
{
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	if (range.end.value <= range.start.value || !read_header(core, &header))
		return (struct span){0};
	for (uint64_t i = 0;
	     i < header.e_phnum && read_at(core, header.e_phoff + i * sizeof(segment), &segment, sizeof(segment));
	     i++) {
		uint64_t skipped = range.start.value - segment.p_vaddr;
		if (segment.p_type != PT_LOAD || skipped >= segment.p_filesz)
			continue;
		uint64_t size = MIN(range.end.value - range.start.value, segment.p_filesz - skipped);
		size = MIN(size, LIVE_CODE_LIMIT);
		uint8_t *bytes = memory_resize(NULL, size, 1);
		if (read_at(core, segment.p_offset + skipped, bytes, size))
			return (struct span){bytes, size};
		free(bytes);
	}
	return (struct span){0};
}

struct span kernel_live_bytes(struct image *image, link_addr address)
{
	if (once_begin(&image->live_code_once)) {
		struct link_range range = live_range(image);
		image->live_start = range.start;
		image->live_code = read_range(image->live_core, range);
		once_end(&image->live_code_once);
	}
	uint64_t skipped = address.value - image->live_start.value;
	if (skipped >= image->live_code.size)
		return (struct span){0};
	return (struct span){image->live_code.bytes + skipped, image->live_code.size - skipped};
}
