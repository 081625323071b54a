#include "image/store.h"

#include "base/hash.h"
#include "base/input_file.h"
#include "debuginfo/companions.h"
#include "image/kernel.h"

#include <inttypes.h>
#include <sys/param.h>

/* The kernel's addresses and a JIT compiler's code are not for every user of the machine. */
enum { PUBLIC = 0644, PRIVATE = 0600, TEXT_LIMIT = 1 << 30 };

char *stored_companion_name(const struct companion *companion)
{
	if (companion->kind != COMPANION_SPLIT)
		return string_copy(companion->kind == COMPANION_SHARED ? "debug" : "dwp");
	return string_format("dwo-%016" PRIx64,
	                     hash_mix(hash_string(companion->folder ?: ""), hash_string(companion->name)));
}

/* Processes of many hosts have one pid, but hardly the same address or inode too. */
char *stored_jit_name(const struct recorded_mapping *mapping)
{
	bool is_dump = is_jit_dump_path(mapping->path);
	return string_format(".jit/%" PRIu32 "-%" PRIx64 "-%" PRIu64 ".%s", mapping->pid, mapping->start.value,
	                     mapping->inode, is_dump ? "dump" : "map");
}

static bool is_new(struct store_writer *store, const char *key)
{
	size_t known = interner_count(&store->added);
	return intern_bytes(&store->added, key, strlen(key)) == known;
}

static void add(struct store_writer *store, const char *folder, const char *name, unsigned mode, struct span contents)
{
	AUTO_FREE char *path = string_format("%s%s%s", folder, *folder ? "/" : "", name);
	if (!contents.size || !is_new(store, path))
		return;
	store->add_file(store->context, path, mode, contents);
	store->files++;
	store->bytes += contents.size;
}

static bool add_text(struct store_writer *store, const char *folder, const char *name, char *text_to_free, size_t size)
{
	AUTO_FREE char *text = text_to_free;
	add(store, folder, name, PRIVATE, (struct span){(const uint8_t *)text, text ? size : 0});
	return text && size;
}

/* A recorded path is untrusted. No part of the folder's starts with a dot, so none leads up, or through a link. */
static char *folder_for(const char *path, const struct build_id *id)
{
	AUTO_FREE char *parts = path_before_deletion(path);
	char *folder = string_copy("");
	for (char *rest = parts, *part; (part = strsep(&rest, "/"));) {
		if (!*part || strlen(folder) > NAME_MAX)
			continue;
		AUTO_FREE char *above = folder;
		folder = string_format("%s%s%.*s/", above, *part == '.' ? "_" : "", NAME_MAX - 1, part);
	}
	AUTO_FREE char *above = folder;
	return string_format("%s%s", above, build_id_text(id).hex);
}

/* Returns its folder, for the caller to free; or NULL where the store has it. */
static char *add_entry(struct store_writer *store, const char *path, const struct build_id *whole_id)
{
	struct build_id id = build_id_from(whole_id->bytes, MIN(whole_id->size, BUILD_ID_RECORDED_LIMIT));
	struct build_id_text text = build_id_text(&id);
	AUTO_FREE char *link = string_format(".build-id/%.2s/%s", text.hex, text.hex + 2);
	if (!is_new(store, link))
		return NULL;
	char *folder = folder_for(path, &id);
	AUTO_FREE char *target = string_format("../../%s", folder);
	store->add_link(store->context, link, target);
	return folder;
}

static void add_companions(struct store_writer *store, const char *folder, struct image *image)
{
	struct debuginfo *debuginfo = image_debug_file(image) ? image_debuginfo(image) : NULL;
	for (const struct found_companion *found = debuginfo ? debuginfo_find_companions(debuginfo) : NULL; found;
	     found = found->next) {
		const struct companion *wanted = &found->wanted;
		bool is_shared = wanted->kind == COMPANION_SHARED;
		AUTO_FREE char *own_folder =
			is_shared && wanted->build_id.size ? add_entry(store, "[dwz]", &wanted->build_id) : NULL;
		AUTO_FREE char *name = stored_companion_name(wanted);
		AUTO_UNMAP struct span contents = {0};
		if (is_shared && !own_folder)
			continue;
		notices_add_error(image->set->notices, NOTICE_PARTIAL, input_map(found->path, &contents));
		add(store, own_folder ?: folder, name, PUBLIC, contents);
	}
}

static char *read_kallsyms(struct image *kernel, size_t *size)
{
	const struct image_search *search = &kernel->set->search;
	AUTO_FREE char *cached = path_in_cache(kernel->set, &kernel->first.build_id, "kallsyms");
	AUTO_FREE char *running =
		kernel_is_running(kernel) ? string_format("%s/proc/kallsyms", search->running_system) : NULL;
	const char *places[] = {search->kallsyms, cached, running};
	char *text = NULL;
	for (size_t i = 0; i < COUNT_OF(places) && !text; i++)
		error_free(places[i] ? input_read(places[i], TEXT_LIMIT, &text, size) : NULL);
	return text;
}

static bool add_jit_map(struct store_writer *store, struct image *image)
{
	if (image->kept_map || image->jit_code.count)
		return true;
	AUTO_FREE char *name = stored_jit_name(&image->first);
	char *text = jit_read_map(image);
	return add_text(store, "", name, text, text ? strlen(text) : 0);
}

bool store_add_image(struct store_writer *store, struct image *image)
{
	const struct build_id *id = recorded_identity(&image->first);
	if (image->kind == IMAGE_JIT || image->kind == IMAGE_OTHER)
		return image->kind == IMAGE_OTHER || add_jit_map(store, image);
	if (!id->size)
		return false;
	struct build_id_text text = build_id_text(id);
	if (interner_has(&store->added, text.hex, strlen(text.hex)))
		return true;
	struct elf_file *binary = image_binary(image), *debug_file = image_debug_file(image) ?: image->symbol_file;
	size_t size = 0;
	AUTO_FREE char *kallsyms = image->kind == IMAGE_KERNEL ? read_kallsyms(image, &size) : NULL;
	struct span btf = image_is_kernel(image) && !image_debug_file(image) ? image_btf(image) : (struct span){0};
	AUTO_FREE char *folder =
		binary || debug_file || kallsyms || btf.size ? add_entry(store, image->path, id) : NULL;
	/* The kernel's list has its modules' symbols. */
	if (!folder)
		return image->kind == IMAGE_MODULE;
	is_new(store, text.hex);
	store->builds++;
	/* Before their DWARF is opened, which changes the mapped bytes. */
	if (binary)
		add(store, folder, image->kind == IMAGE_VDSO ? "vdso" : "elf", PUBLIC, binary->contents);
	if (debug_file && debug_file != binary)
		add(store, folder, "debug", PUBLIC, debug_file->contents);
	add(store, folder, "kallsyms", PRIVATE, (struct span){(const uint8_t *)kallsyms, kallsyms ? size : 0});
	add(store, folder, "btf", PUBLIC, btf);
	add_companions(store, folder, image);
	return binary || image_is_kernel(image);
}

void store_add_jit_dump(struct store_writer *store, struct image_set *set, const struct recorded_mapping *marker)
{
	AUTO_FREE char *name = stored_jit_name(marker);
	size_t size = 0;
	char *contents = image_set_read_jit_dump(set, marker, &size);
	add_text(store, "", name, contents, size);
}

void store_writer_free(struct store_writer *store)
{
	interner_free(&store->added);
}
