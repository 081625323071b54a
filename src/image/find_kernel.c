/* Where vmlinux and modules may be. */
#include "base/files_seen.h"
#include "base/input_file.h"
#include "image/kernel.h"

#include <fts.h>

enum { SYSTEM_FILE_LIMIT = 1 << 20 };

static const char *const module_endings[] = {".ko", ".ko.xz", ".ko.zst", ".ko.gz", ".ko.debug"};

/* The length of the path without its ending, or 0 where it is no module's. */
static int module_stem_length(const char *path)
{
	size_t length = strlen(path);
	for (size_t i = 0; i < COUNT_OF(module_endings); i++) {
		size_t ending = strlen(module_endings[i]);
		if (length > ending && strcmp(path + length - ending, module_endings[i]) == 0)
			return (int)(length - ending);
	}
	return 0;
}

char *module_name_from_path(const char *path)
{
	const char *file_name = basename(path);
	int length = module_stem_length(file_name);
	char *name = length ? string_format("[%.*s]", length, file_name) : NULL;
	for (char *dash = name; dash && (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

static char *read_system_file(const struct image_set *set, const char *name, size_t *size)
{
	AUTO_FREE char *path = string_format("%s%s", set->search.running_system, name);
	char *text = NULL;
	error_free(input_read(path, SYSTEM_FILE_LIMIT, &text, size));
	return text;
}

static void identify_running_kernel(struct image_set *set)
{
	size_t size = 0;
	AUTO_FREE char *notes = read_system_file(set, "/sys/kernel/notes", &size);
	set->running_id = elf_notes_build_id((struct span){(uint8_t *)notes, size}, 4, false);
	set->running_release = read_system_file(set, "/proc/sys/kernel/osrelease", NULL);
	if (set->running_release)
		*strchrnul(set->running_release, '\n') = '\0';
}

bool kernel_is_running(struct image *image)
{
	struct image_set *set = image->set;
	const char *release = image->first.kernel_release;
	const struct build_id *id =
		&(image->kind == IMAGE_KERNEL ? image : image_set_kernel(set, release))->first.build_id;
	if (once_begin(&set->running_once)) {
		identify_running_kernel(set);
		once_end(&set->running_once);
	}
	if (id->size && set->running_id.size)
		return build_id_matches(id, &set->running_id);
	return release && set->running_release && strcmp(release, set->running_release) == 0;
}

static const char *release_of(struct image *image)
{
	if (image->first.kernel_release)
		return image->first.kernel_release;
	return kernel_is_running(image) ? image->set->running_release : NULL;
}

static void try_installed_vmlinux(struct file_search *search)
{
	static const struct {
		const char *before, *after;
	} places[] = {
		{"/usr/lib/debug/boot/vmlinux-", ""},
		{"/usr/lib/debug/lib/modules/", "/vmlinux"},
		{"/usr/lib/debug/boot/vmlinux-", ".debug"},
		{"/lib/modules/", "/build/vmlinux"},
		{"/boot/vmlinux-", ""},
	};
	const char *symfs = search->image->set->search.symfs, *release = release_of(search->image);
	for (size_t i = 0; release && i < COUNT_OF(places); i++)
		search_try(search, "%s%s%s%s", symfs, places[i].before, release, places[i].after);
	if (search->build_id.size) {
		search_try(search, "%s/boot/vmlinux", symfs);
		search_try(search, "%s%svmlinux", symfs, symfs[0] ? "/" : "");
	}
}

static void find_vmlinux(struct file_search *search)
{
	struct image *image = search->image;
	const struct image_search *options = &image->set->search;
	if (options->vmlinux) {
		struct elf_file *file;
		search->refusal = elf_file_open(options->vmlinux, &file);
		if (file)
			search_consider(search, file);
		return;
	}
	search_try_cache(search, "elf");
	search_try_installed(search, ".debug");
	try_installed_vmlinux(search);
	search_try_symfs_by_id(search);
	if (!search->found)
		kernel_open_core(search->image);
	const char *release = release_of(image);
	if (image->live_core >= 0)
		return;
	/* Only x86's holds an ELF file, and many systems let only root read it: neither is worth a word. */
	struct error *earlier = search->refusal;
	search->refusal = NULL;
	if (release) {
		search_try(search, "%s/boot/vmlinuz-%s", options->symfs, release);
		search_try(search, "%s/lib/modules/%s/vmlinuz", options->symfs, release);
	}
	error_free(search->refusal);
	search->refusal = earlier;
	search_try_server(search);
}

static void try_endings(struct file_search *search, const char *root, const char *path)
{
	for (size_t i = 0; i < COUNT_OF(module_endings); i++)
		search_try(search, "%s%.*s%s", root, module_stem_length(path), path, module_endings[i]);
}

/* perf records only a module's name where it could not find the file itself. */
static void try_tree(struct file_search *search, const char *root, const char *release)
{
	AUTO_FREE char *folder = string_format("%s/lib/modules/%s", root, release);
	FTS *tree = search->found || strchr(release, '/')
	                    ? NULL
	                    : fts_open((char *[]){folder, NULL},
	                               FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
	if (!tree)
		return;
	for (FTSENT *entry; !search->found && (entry = fts_read(tree));) {
		if (entry->fts_level == 0 || entry->fts_info == FTS_D)
			files_seen_note(entry->fts_path);
		AUTO_FREE char *name = module_name_from_path(entry->fts_name);
		if (name && strcmp(name, search->image->name) == 0)
			search_try(search, "%s", entry->fts_path);
	}
	fts_close(tree);
}

/* `root` holds lib/modules. */
static void try_module_root(struct file_search *search, const char *root)
{
	struct image *image = search->image;
	const char *release = release_of(image);
	if (module_stem_length(image->path))
		try_endings(search, root, image->path);
	else if (release)
		try_tree(search, root, release);
}

/* In a build tree, or in an unpacked debug package, whose vmlinux is in boot/. */
static void try_near_vmlinux(struct file_search *search)
{
	const char *vmlinux = search->image->set->search.vmlinux, *path = search->image->path;
	AUTO_FREE char *real_path = vmlinux ? realpath(vmlinux, NULL) : NULL;
	if (!real_path)
		return;
	AUTO_FREE char *folder = path_folder(real_path), *parent = path_folder(folder);
	const char *in_tree = strstr(path, "/kernel/");
	if (in_tree && module_stem_length(path))
		try_endings(search, folder, in_tree + strlen("/kernel"));
	try_module_root(search, parent);
}

static void try_debug_modules(struct file_search *search)
{
	AUTO_FREE char *root = string_format("%s/usr/lib/debug", search->image->set->search.symfs);
	try_near_vmlinux(search);
	try_module_root(search, root);
}

/* A debug package's copy comes first: it has the code too, and needs no inflating. */
static void find_module(struct file_search *search)
{
	search_try_installed(search, ".debug");
	try_debug_modules(search);
	search_try_cache(search, "elf");
	try_module_root(search, search->image->set->search.symfs);
	search_try_symfs_by_id(search);
	search_try_server(search);
	if (!search->found)
		kernel_open_core(search->image);
}

void kernel_find_code(struct file_search *search)
{
	if (search->image->kind == IMAGE_KERNEL)
		find_vmlinux(search);
	else
		find_module(search);
}

void kernel_find_debug_file(struct file_search *search)
{
	if (search->image->kind == IMAGE_KERNEL)
		try_installed_vmlinux(search);
	else
		try_debug_modules(search);
}
