/* Where a binary's DWARF may be. */
#include "image/file_search.h"
#include "image/kernel.h"

#include <byteswap.h>

/* The name in .gnu_debuglink, or "". */
static const char *read_debug_link(struct elf_file *binary, uint32_t *checksum)
{
	struct cursor link = cursor_of(elf_section_bytes(binary, ".gnu_debuglink"));
	const char *name = cursor_string(&link);
	cursor_take(&link, -cursor_position(&link) & 3);
	*checksum = cursor_u32(&link);
	if (link.failed)
		return "";
	*checksum = binary->is_big_endian ? bswap_32(*checksum) : *checksum;
	return name;
}

/* The folder of the binary as recorded, under --symfs, even where the binary itself came from a cache. */
static char *recorded_folder(const struct image *image, const char *path)
{
	AUTO_FREE char *folder = path_folder(path);
	return string_format("%s%s", image->is_named ? "" : image->set->search.symfs, folder);
}

static char *home_folder(const struct image *image)
{
	return recorded_folder(image, image->home);
}

static void try_debug_link(struct file_search *search, const char *path, const char *name)
{
	const struct image *image = search->image;
	AUTO_FREE char *home = recorded_folder(image, path), *found_in = path_folder(image->binary->path);
	AUTO_FREE char *full_path = image->is_named ? realpath(path, NULL) : NULL;
	AUTO_FREE char *folder = path_folder(full_path ? full_path : path);
	search_try(search, "%s/%s", home, name);
	search_try(search, "%s/.debug/%s", home, name);
	search_try(search, "%s/%s", found_in, name);
	search_try(search, "%s/usr/lib/debug%s/%s", image->set->search.symfs, folder, name);
}

static void try_by_path(struct file_search *search, const char *path)
{
	const char *symfs = search->image->set->search.symfs;
	search_try(search, "%s/usr/lib/debug%s.debug", symfs, path);
	search_try(search, "%s/usr/lib/debug%s", symfs, path);
	search_try(search, "%s%s.debug", symfs, path);
	if (search->image->binary)
		search_try(search, "%s%s", symfs, path);
}

static void try_by_id(struct file_search *search)
{
	search_try_installed(search, ".debug");
	search_try_cache(search, "debug");
	if (image_is_kernel(search->image))
		kernel_find_debug_file(search);
	else if (search->image->kind == IMAGE_FILE)
		VEC_EACH (sighting, &search->image->sightings)
			try_by_path(search, sighting->path);
}

static struct error *explain_missing(const struct file_search *search, const char *link)
{
	const struct image *image = search->image;
	struct error *error = search->refusal
	                              ? error_prefix(search->refusal, "%s has no usable debug file", image->path)
	                              : error_new("%s has no debug information", image->path);
	AUTO_FREE char *by_id = path_by_build_id("/usr/lib/debug", &search->build_id, ".debug");
	if (image_is_kernel(image) || image->kind == IMAGE_VDSO)
		return error_cure(error, "install the kernel's debug package (linux-image-%s-dbg on Debian)%s",
		                  image->first.kernel_release ? image->first.kernel_release : "RELEASE",
		                  image->kind == IMAGE_KERNEL ? ", or use --vmlinux" : "");
	if (path_is_system_file(image->path) && by_id)
		return error_cure(error,
		                  "install the debug package that has %s (on Debian, find-dbgsym-packages names it), "
		                  "or set DEBUGINFOD_URLS",
		                  by_id);
	return link[0] ? error_cure(error, "put the %s of this build beside it", link)
	               : error_cure(error, "build it with -g");
}

void image_find_debug_file(struct image *image)
{
	struct elf_file *binary = image_binary(image);
	if (elf_section_named(binary, ".debug_info")) {
		image->debug_file = binary;
		return;
	}
	struct file_search search = {image, *image_build_id(image), .wants = WANTS_DWARF};
	const char *link = read_debug_link(binary, &search.checksum);
	search.has_checksum = link[0];
	if (search.build_id.size)
		try_by_id(&search);
	AUTO_FREE char *stored = link[0] ? path_in_cache(image->set, &image->first.fingerprint, "debug") : NULL;
	if (stored)
		search_try(&search, "%s", stored);
	for (size_t i = 0; link[0] && image_recorded_path(image, i); i++)
		try_debug_link(&search, image_recorded_path(image, i), link);
	search_try_symfs_by_id(&search);
	search_try_server(&search);
	image->debug_file = search.found;
	image->symbol_file = search.with_symbols;
	if (search.found) {
		error_free(search.refusal);
		return;
	}
	bool is_refused = search.refusal != NULL;
	image->debug_problem = explain_missing(&search, link);
	if (is_refused && binary)
		notices_add(image->set->notices, NOTICE_WARNING, "%s; %s", image->debug_problem->message,
		            image->debug_problem->cure);
}

/* `name` where it is absolute, under --symfs; else from `folder`. */
static char *resolve(const struct image *image, const char *folder, const char *name)
{
	return name[0] == '/' ? string_format("%s%s", image->set->search.symfs, name)
	                      : string_format("%s/%s", folder, name);
}

static char *shared_file_path(struct image *image, const struct companion *shared, unsigned attempt)
{
	/* A relative name counts from where the debug file really is, not from its link under .build-id. */
	AUTO_FREE char *real_path = realpath(image->debug_file->path, NULL), *home = home_folder(image);
	AUTO_FREE char *folder = path_folder(real_path ? real_path : image->debug_file->path);
	AUTO_FREE char *installed = string_format("%s/usr/lib/debug", image->set->search.symfs);
	switch (attempt) {
	case 0:
		return resolve(image, folder, shared->name);
	case 1:
		return resolve(image, home, shared->name);
	case 2:
		return string_format("%s/%s", home, basename(shared->name));
	case 3:
		return path_by_build_id(installed, &shared->build_id, ".debug");
	case 4: /* Outside --symfs, as its debug file may be. */
		return string_format("%s/%s", image->set->search.running_system, shared->name);
	case 5:
		return debuginfod_fetch(image->set, &shared->build_id, true);
	default:
		return NULL;
	}
}

static char *split_file_path(const struct image *image, const struct companion *split, unsigned attempt)
{
	AUTO_FREE char *home = home_folder(image), *beside = path_folder(image->debug_file->path);
	AUTO_FREE char *built_in = resolve(image, home, split->folder ? split->folder : ".");
	switch (attempt) {
	case 0:
		return resolve(image, built_in, split->name);
	case 1:
		return resolve(image, home, split->name);
	case 2:
	case 3:
		return string_format("%s/%s", attempt == 2 ? home : beside, basename(split->name));
	default:
		return NULL;
	}
}

static char *package_path(const struct image *image, unsigned attempt)
{
	AUTO_FREE char *home = home_folder(image);
	switch (attempt) {
	case 0:
		return string_format("%s/%s.dwp", home, basename(image->home));
	case 1:
		return string_format("%s.dwp", image->debug_file->path);
	case 2:
		return string_format("%s/usr/lib/debug%s.dwp", image->set->search.symfs, image->home);
	default:
		return NULL;
	}
}

/* "", which names no file, where there is no store. */
static char *stored_path(struct image *image, const struct companion *companion)
{
	const struct build_id *own =
		image_recorded_identity(image)->size ? image_recorded_identity(image) : image_build_id(image);
	AUTO_FREE char *name = stored_companion_name(companion);
	return path_in_cache(image->set, companion->kind == COMPANION_SHARED ? &companion->build_id : own, name)
	               ?: string_copy("");
}

char *image_companion_path(void *context, const struct companion *companion, unsigned attempt)
{
	if (!attempt--)
		return stored_path(context, companion);
	if (companion->kind == COMPANION_SHARED)
		return shared_file_path(context, companion, attempt);
	return companion->kind == COMPANION_SPLIT ? split_file_path(context, companion, attempt)
	                                          : package_path(context, attempt);
}
