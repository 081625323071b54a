/* Definitions that a binary leaves to another that is loaded with it. */
#include "base/lock.h"
#include "debuginfo/variables.h"
#include "image/identity.h"
#include "image/image_state.h"

typedef VEC(struct image *) image_vec;

static bool names_dynamically(struct image *image, const char *text, size_t size)
{
	struct span names = elf_section_bytes(image_binary(image), ".dynstr");
	return names.size && memmem(names.bytes, names.size, text, size);
}

/* A library that `image` asks for by name, or the program that loaded it. Other files are not even opened. */
static bool may_serve(const struct image *other, struct image *image)
{
	const char *suffix = strstr(other->name, ".so");
	return suffix ? names_dynamically(image, other->name, (size_t)(suffix - other->name) + strlen(".so"))
	              : strstr(image->name, ".so") && other->first.pid == image->first.pid;
}

/* A few libraries can be run too, as the C library can. */
static bool is_program(struct image *image)
{
	struct elf_file *file = image->kind == IMAGE_FILE ? image_binary(image) : NULL;
	return file && !strstr(image->name, ".so") && (file->type == ET_EXEC || elf_section_named(file, ".interp"));
}

bool images_may_meet(struct image *a, struct image *b)
{
	return a == b || (strcmp(a->name, b->name) != 0 && !(is_program(a) && is_program(b)));
}

static image_vec all_images(struct image_set *set)
{
	image_vec images = {0};
	HOLD_LOCK(&set->lock);
	VEC_EACH (image, &set->images)
		VEC_PUSH(&images, *image);
	return images;
}

/* What `ask` gives for the binaries that have `text` in a dynamic symbol, if they agree. */
static const struct type *ask_others(struct image *image, const char *text, const char *name,
                                     const struct type *(*ask)(struct image *other, const char *name))
{
	AUTO_VEC image_vec images = image->kind == IMAGE_FILE ? all_images(image->set) : (image_vec){0};
	const struct type *found = NULL;
	VEC_EACH (other, &images) {
		if (*other == image || (*other)->kind != IMAGE_FILE || !may_serve(*other, image) ||
		    !names_dynamically(*other, text, strlen(text)) || !image_debuginfo(*other))
			continue;
		const struct type *type = ask(*other, name);
		if (type && found && !type_same(type, found))
			return NULL;
		found = found ? found : type;
	}
	return found;
}

static const struct type *record_in(struct image *image, const char *name)
{
	return debuginfo_record_named(image_debuginfo(image), name);
}

const struct type *image_record_elsewhere(void *image, const char *tag, const char *name)
{
	int length = (int)strcspn(tag, "<");
	AUTO_FREE char *mangled = string_format("%d%.*s", length, length, tag);
	return ask_others(image, mangled, name, record_in);
}

static const struct type *global_in(struct image *image, const char *symbol)
{
	const struct symbol *defined = image_symbol_named(image, symbol);
	const struct type *type = defined && !defined->is_function
	                                  ? debuginfo_global_named(image_debuginfo(image), (link_addr){0}, symbol)
	                                  : NULL;
	return type ? type_resolve(type) : NULL;
}

const struct type *image_global_elsewhere(struct image *image, const char *symbol)
{
	return ask_others(image, symbol, symbol, global_in);
}

void image_describe(struct image *image, cache_key *key)
{
	const struct recorded_mapping *mapping = &image->first;
	cache_key_add_text(key, build_id_text(recorded_identity(mapping)).hex);
	cache_key_add_text(key, image->path);
	if (image->kind != IMAGE_FILE)
		return;
	cache_key_add_number(key, mapping->code.length);
	cache_key_add_number(key, mapping->code.page_offset);
	cache_key_add_number(key, mapping->was_overwritten);
	cache_key_add_number(key,
	                     !recorded_identity(mapping)->size && is_untouched_since_mapped(mapping, mapping->path));
}

void image_describe_with_libraries(struct image *image, cache_key *key)
{
	AUTO_VEC image_vec images = all_images(image->set);
	image_describe(image, key);
	VEC_EACH (other, &images)
		if (*other != image && (*other)->kind == IMAGE_FILE && may_serve(*other, image))
			image_describe(*other, key);
}
