/* Where BTF may be: in the file that --btf names, in the binary, or in /sys/kernel/btf. */
#include "base/input_file.h"
#include "image/kernel.h"

enum { BTF_SIZE_LIMIT = 1 << 30, BTF_MAGIC = 0xeb9f };

struct btf_file {
	struct span btf;
	struct elf_file *elf;
	char *text;
};

static bool is_btf(struct span bytes)
{
	struct cursor header = cursor_of(bytes);
	return cursor_u16(&header) == BTF_MAGIC;
}

/* sysfs cannot map its files, so they are read. The caller frees what is in `file` even after an error. */
static struct error *open_btf(const char *path, struct btf_file *file)
{
	error_free(elf_file_open(path, &file->elf));
	if (file->elf) {
		TRY(elf_section_read(file->elf, elf_section_named(file->elf, ".BTF"), &file->btf));
	} else {
		TRY(input_read(path, BTF_SIZE_LIMIT, &file->text, &file->btf.size));
		file->btf.bytes = (const uint8_t *)file->text;
	}
	if (is_btf(file->btf))
		return NULL;
	return error_cure(error_new("%s: has no BTF", path),
	                  "give a copy of /sys/kernel/btf/vmlinux, or a kernel built with CONFIG_DEBUG_INFO_BTF");
}

static void close_btf(struct btf_file *file)
{
	elf_file_close(file->elf);
	free(file->text);
}

struct error *check_btf_file(const char *path)
{
	CLEANUP(close_btf) struct btf_file file = {0};
	return open_btf(path, &file);
}

/* Takes over `path`. */
static void try_file(struct image *image, char *path)
{
	struct btf_file file = {0};
	struct error *error = image->btf.size ? NULL : open_btf(path, &file);
	if (error || image->btf.size) {
		error_free(error);
		close_btf(&file);
		free(path);
		return;
	}
	image->btf = file.btf;
	image->btf_file = file.elf;
	image->btf_text = file.text;
	image->btf_path = path;
}

static void try_section(struct image *image, struct elf_file *file)
{
	if (image->btf.size || !is_btf(elf_section_bytes(file, ".BTF")))
		return;
	image->btf = elf_section_bytes(file, ".BTF");
	image->btf_path = string_copy(file->path);
}

static char *path_in_btf_folder(const struct image *image, const char *folder)
{
	if (image->kind == IMAGE_KERNEL)
		return string_format("%s/vmlinux", folder);
	return string_format("%s/%.*s", folder, (int)strcspn(image->name + 1, "]"), image->name + 1);
}

static void find_btf(struct image *image)
{
	const struct image_search *options = &image->set->search;
	if (options->btf && image_is_kernel(image)) {
		AUTO_FREE char *folder = path_folder(options->btf);
		try_file(image,
		         image->kind == IMAGE_KERNEL ? string_copy(options->btf) : path_in_btf_folder(image, folder));
	}
	try_section(image, image_binary(image));
	char *stored = image_is_kernel(image) ? path_in_cache(image->set, &image->first.build_id, "btf") : NULL;
	if (stored)
		try_file(image, stored);
	if (!image->btf.size && image_is_kernel(image) && kernel_is_running(image)) {
		AUTO_FREE char *folder = string_format("%s/sys/kernel/btf", options->running_system);
		try_file(image, path_in_btf_folder(image, folder));
	}
}

struct span image_btf(struct image *image)
{
	if (once_begin(&image->btf_once)) {
		find_btf(image);
		once_end(&image->btf_once);
	}
	return image->btf;
}

struct span module_base_btf(struct image *module)
{
	/* A module built outside the kernel's tree since Linux 6.11 carries the base that it was made against. */
	struct span own = elf_section_bytes(image_binary(module), ".BTF.base");
	if (own.size && image_btf(module).bytes == elf_section_bytes(image_binary(module), ".BTF").bytes)
		return own;
	return image_btf(image_set_kernel(module->set, module->first.kernel_release));
}
