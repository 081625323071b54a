/* Which image a mapping belongs to. */
#include "base/compare_text.h"
#include "base/hash.h"
#include "base/input_file.h"
#include "base/lock.h"
#include "elf/member.h"
#include "image/identity.h"
#include "image/kallsyms.h"
#include "image/kernel.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

static const char kernel_name[] = "[kernel.kallsyms]";

static const char *copy_unless_null(struct image_set *set, const char *text)
{
	return text ? arena_string(&set->arena, text) : NULL;
}

struct image_set *image_set_new(const struct image_search *search, struct notices *notices)
{
	struct image_set *set = memory_zeroed(1, sizeof(*set));
	pthread_mutex_init(&set->lock, NULL);
	pthread_mutex_init(&set->server_lock, NULL);
	set->notices = notices;
	set->search = (struct image_search){
		.symfs = arena_string(&set->arena, search->symfs ? search->symfs : ""),
		.vmlinux = copy_unless_null(set, search->vmlinux),
		.kallsyms = copy_unless_null(set, search->kallsyms),
		.btf = copy_unless_null(set, search->btf),
		.cache_folder = copy_unless_null(set, search->cache_folder),
		.debuginfod_urls = copy_unless_null(set, search->debuginfod_urls),
		.running_system = arena_string(&set->arena, search->running_system ? search->running_system : ""),
		.threads = search->threads,
		.wants_types = search->wants_types,
		.cache = {copy_unless_null(set, search->cache.folder), search->cache.limit},
	};
	return set;
}

void image_set_free(struct image_set *set)
{
	if (!set)
		return;
	VEC_EACH (image, &set->images)
		image_free(*image);
	VEC_FREE(&set->images);
	VEC_EACH (file, &set->symfs_files)
		free(file->path);
	VEC_FREE(&set->symfs_files);
	kallsyms_free(set->named_kallsyms);
	error_free(set->kallsyms_error);
	free(set->running_release);
	interner_free(&set->keys);
	interner_free(&set->sightings);
	arena_free(&set->arena);
	pthread_mutex_destroy(&set->lock);
	pthread_mutex_destroy(&set->server_lock);
	free(set);
}

static enum image_kind kind_of(const struct recorded_mapping *mapping)
{
	const char *path = mapping->path;
	if (mapping->is_kernel) {
		AUTO_FREE char *module = module_name_from_path(path);
		if (starts_with(path, kernel_name))
			return IMAGE_KERNEL;
		return module || (path[0] == '[' && !strchr(path, '.')) ? IMAGE_MODULE : IMAGE_OTHER;
	}
	/* Some JIT compilers map a memory file twice, to write code and to run it; but a library can be one too. */
	if (is_plain_memory(path) && !mapping->build_id.size && !mapping->fingerprint.size)
		return IMAGE_JIT;
	return starts_with(path, "[vdso") ? IMAGE_VDSO : path[0] == '[' || !path[0] ? IMAGE_OTHER : IMAGE_FILE;
}

static void name_image(struct image *image)
{
	struct arena *arena = &image->set->arena;
	AUTO_FREE char *module = image->kind == IMAGE_MODULE ? module_name_from_path(image->path) : NULL;
	image->name = module ? arena_string(arena, module) : basename(image->path);
	if (image->kind == IMAGE_KERNEL) {
		const char *reference = image->is_named ? "" : image->path + strlen(kernel_name);
		image->reference_symbol = reference[0] ? reference : "_text";
		if (!image->is_named)
			image->path = image->home = image->name = kernel_name;
	} else if (image->kind == IMAGE_JIT) {
		image->path = arena_format(arena, "/tmp/perf-%" PRIu32 ".map", image->first.pid);
		image->name = arena_format(arena, "[JIT] tid %" PRIu32, image->first.pid);
	}
}

/* What tells two images apart, besides the build id or the path. */
static uint64_t variant_of(enum image_kind kind, const struct recorded_mapping *mapping)
{
	if (kind == IMAGE_JIT)
		return hash_mix(mapping->jit ? mapping->jit->identity : 0, mapping->pid);
	if (kind == IMAGE_KERNEL)
		return mapping->page_offset == 0;
	if (mapping->build_id.size || mapping->fingerprint.size)
		return kind == IMAGE_FILE ? mapping->code.page_offset : 0;
	return kind == IMAGE_VDSO ? mapping->start.value > UINT32_MAX : mapping->inode;
}

static uint32_t intern_with_path(struct interner *interner, const void *head, size_t size, const char *path)
{
	size_t length = strlen(path) + 1;
	AUTO_FREE char *key = memory_resize(NULL, size + length, 1);
	memcpy(mempcpy(key, head, size), path, length);
	return intern_bytes(interner, key, size + length);
}

static struct recorded_mapping keep_mapping(struct image_set *set, const struct recorded_mapping *mapping)
{
	struct recorded_mapping kept = *mapping;
	kept.path = arena_string(&set->arena, mapping->path);
	kept.kernel_release = copy_unless_null(set, mapping->kernel_release);
	kept.jit = NULL;
	return kept;
}

static int by_fitness_to_show(const void *left, const void *right)
{
	const char *a = ((const struct recorded_mapping *)left)->path;
	const char *b = ((const struct recorded_mapping *)right)->path;
	return COMPARE(path_was_deleted(a), path_was_deleted(b)) ?: strcmp(a, b);
}

static bool is_new_path(struct image_set *set, uint32_t image_id, const struct recorded_mapping *mapping)
{
	size_t known = interner_count(&set->sightings);
	const uint64_t head[] = {image_id, mapping->inode};
	return intern_with_path(&set->sightings, head, sizeof(head), mapping->path) == known;
}

static void add_sighting(struct image *image, const struct recorded_mapping *mapping)
{
	struct recorded_mapping added = keep_mapping(image->set, mapping), shown = image->sightings.items[0];
	bool is_fitter = by_fitness_to_show(&added, &shown) < 0;
	VEC_PUSH(&image->sightings, is_fitter ? shown : added);
	if (!is_fitter)
		return;
	image->sightings.items[0] = added;
	image->path = image->home = added.path;
	name_image(image);
}

void image_settle_paths(struct image *image)
{
	HOLD_LOCK(&image->set->lock);
	image->is_settled = true;
	VEC_SORT(&image->sightings, by_fitness_to_show);
}

/* Hold the lock. */
static struct image *image_for(struct image_set *set, enum image_kind kind, const struct recorded_mapping *mapping,
                               bool is_named)
{
	/* The id's size is left out, since old versions of perf pad a short one with zeros. */
	struct {
		uint64_t variant;
		uint8_t kind, is_named, build_id[BUILD_ID_LIMIT];
	} __attribute__((packed)) head = {variant_of(kind, mapping), kind, is_named};
	const struct build_id *identity = recorded_identity(mapping);
	if (kind != IMAGE_JIT)
		memcpy(head.build_id, identity->bytes, sizeof(head.build_id));
	bool is_by_id = kind == IMAGE_FILE && !is_named && identity->size;
	uint32_t id =
		intern_with_path(&set->keys, &head, sizeof(head), is_by_id || kind == IMAGE_JIT ? "" : mapping->path);
	bool has_new_path = is_by_id && is_new_path(set, id, mapping);
	if (id < set->images.count) {
		struct image *known = set->images.items[id];
		if (has_new_path && !known->is_settled)
			add_sighting(known, mapping);
		return known;
	}
	struct recorded_mapping first = keep_mapping(set, mapping);
	struct image *image = image_new(set, kind, &first);
	image->is_named = is_named;
	name_image(image);
	if (kind == IMAGE_JIT && mapping->jit)
		jit_keep_names(image, mapping->jit);
	VEC_PUSH(&set->images, image);
	if (kind == IMAGE_KERNEL && !set->kernel)
		set->kernel = image;
	return image;
}

static uint64_t offset_of_start(enum image_kind kind, const struct recorded_mapping *mapping)
{
	switch (kind) {
	case IMAGE_FILE:
		return mapping->page_offset;
	case IMAGE_KERNEL: /* Its record holds the reference symbol's address in place of an offset. */
		return mapping->start.value - mapping->page_offset;
	case IMAGE_JIT:
		return mapping->start.value;
	default:
		return 0;
	}
}

struct placed_image image_set_place(struct image_set *set, const struct recorded_mapping *mapping)
{
	enum image_kind kind = kind_of(mapping);
	struct recorded_mapping checked = *mapping;
	checked.path_holds_another = kind == IMAGE_FILE && judge_listed_id(mapping) == LISTED_ID_OF_ANOTHER_FILE;
	if (checked.path_holds_another)
		checked.build_id = (struct build_id){0};
	HOLD_LOCK(&set->lock);
	return (struct placed_image){image_for(set, kind, &checked, false), {offset_of_start(kind, mapping)}};
}

char *image_set_find_member(struct image_set *set, const char *path, uint64_t offset, uint64_t *start)
{
	AUTO_FREE char *in_place = string_format("%s%s", set->search.symfs, path);
	AUTO_FREE char *directly_in = string_format("%s/%s", set->search.symfs, basename(path));
	AUTO_UNMAP struct span archive = {0};
	error_free(input_map(in_place, &archive));
	if (!archive.size && set->search.symfs[0])
		error_free(input_map(directly_in, &archive));
	return elf_member_at(archive, offset, start);
}

struct notices *image_set_notices(const struct image_set *set)
{
	return set->notices;
}

struct image *image_set_kernel(struct image_set *set, const char *release)
{
	HOLD_LOCK(&set->lock);
	if (set->kernel)
		return set->kernel;
	return image_for(set, IMAGE_KERNEL, &(struct recorded_mapping){kernel_name, .kernel_release = release}, false);
}

/* The first word of a module's "vermagic". The caller frees it. */
static char *module_release(struct elf_file *file)
{
	static const char key[] = "vermagic=";
	for (struct cursor fields = cursor_of(elf_section_bytes(file, ".modinfo")); cursor_left(&fields);) {
		const char *field = cursor_string(&fields);
		if (starts_with(field, key)) {
			const char *release = strchr(field, '=') + 1;
			return string_format("%.*s", (int)strcspn(release, " "), release);
		}
	}
	return NULL;
}

static enum image_kind kind_of_file(const struct elf_file *file)
{
	if (file->type == ET_REL && elf_section_named(file, ".modinfo"))
		return IMAGE_MODULE;
	return elf_section_named(file, ".init.text") && elf_section_named(file, ".init.data") ? IMAGE_KERNEL
	                                                                                      : IMAGE_FILE;
}

struct error *image_set_open(struct image_set *set, const char *path, struct image **opened)
{
	struct elf_file *file;
	TRY(elf_file_open(path, &file));
	AUTO_FREE char *release = module_release(file);
	HOLD_LOCK(&set->lock);
	struct image *image = *opened =
		image_for(set, kind_of_file(file),
	                  &(struct recorded_mapping){path, file->build_id, .kernel_release = release}, true);
	if (once_begin(&image->binary_once)) {
		image->binary = file;
		once_end(&image->binary_once);
	} else {
		elf_file_close(file);
	}
	return NULL;
}

static struct error *copy_of(const struct error *error)
{
	struct error *copy = error ? error_new("%s", error->message) : NULL;
	return copy && error->cure ? error_cure(copy, "%s", error->cure) : copy;
}

static struct image *placed_kernel(struct image_set *set, size_t *next)
{
	HOLD_LOCK(&set->lock);
	while (*next < set->images.count) {
		struct image *image = set->images.items[(*next)++];
		if (image->kind == IMAGE_KERNEL && !image->is_named)
			return image;
	}
	return NULL;
}

static struct error *check_vmlinux(struct image_set *set)
{
	size_t next = 0;
	struct image *kernel = placed_kernel(set, &next);
	if (!kernel) {
		AUTO_ELF struct elf_file *file = NULL;
		return elf_file_open(set->search.vmlinux, &file);
	}
	/* Of several recordings, one with this kernel is enough; the others get a warning. */
	for (struct image *other = kernel; other; other = placed_kernel(set, &next))
		if (image_binary(other))
			return NULL;
	return copy_of(image_binary_problem(kernel));
}

static struct error *check_symfs(const char *folder)
{
	struct stat status;
	int cause = stat(folder, &status) != 0 ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
	return cause ? error_cure(error_system(cause, "--symfs %s", folder), "name the folder that holds the binaries")
	             : NULL;
}

struct error *image_set_check_named_files(struct image_set *set)
{
	struct kallsyms *kallsyms;
	TRY(set->search.symfs[0] ? check_symfs(set->search.symfs) : NULL);
	TRY(copy_of(named_kallsyms(set, &kallsyms)));
	TRY(set->search.btf ? check_btf_file(set->search.btf) : NULL);
	return set->search.vmlinux ? check_vmlinux(set) : NULL;
}
