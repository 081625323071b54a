/* Large sections are kept inflated in the user's cache. Mapping one takes a tenth of the time of inflating it, and only
 * the pages that are used take memory. */
#include "base/input_file.h"
#include "elf/elf_reader.h"

#include <libdeflate.h>

/* A smaller one inflates in a few milliseconds. */
enum { LEAST_KEPT_SIZE = 4 << 20 };

static const char kind[] = "section";

/* It goes on while the section is being analysed. A disk that has not taken it by the end is no quicker than inflating.
 */
struct section_keeper {
	struct cache cache;
	cache_key key;
	struct span contents;
	pthread_t thread;
	bool is_writing;
	atomic_bool gives_up;
};

void elf_keep_sections_in(struct elf_file *file, struct cache cache)
{
	/* A module's sections are relocated in place. */
	if (file->type != ET_REL && !elf_reader_of(file)->cache.folder)
		elf_reader_of(file)->cache = cache;
}

struct section_keeper *section_keeper_new(struct elf_file *file, struct span packed, uint64_t size)
{
	const struct cache *cache = &elf_reader_of(file)->cache;
	if (!cache->folder || size < LEAST_KEPT_SIZE)
		return NULL;
	struct section_keeper *keeper = memory_zeroed(1, sizeof(*keeper));
	keeper->cache = *cache;
	/* dwz and objcopy change what is under a build id. */
	cache_key_add_text(&keeper->key, build_id_text(&file->build_id).hex);
	cache_key_add_number(&keeper->key, size);
	cache_key_add_number(&keeper->key, packed.size);
	cache_key_add_number(&keeper->key, libdeflate_crc32(0, packed.bytes, packed.size));
	return keeper;
}

bool section_keeper_find(struct section_keeper *keeper, struct span *contents)
{
	if (!keeper || !cache_read(&keeper->cache, kind, &keeper->key, &keeper->contents))
		return false;
	*contents = keeper->contents;
	return true;
}

static void *write_section(void *context)
{
	struct section_keeper *keeper = context;
	cache_write(&keeper->cache, kind, &keeper->key, keeper->contents, &keeper->gives_up);
	return NULL;
}

void section_keeper_write(struct section_keeper *keeper, struct span contents)
{
	if (!keeper)
		return;
	keeper->contents = contents;
	keeper->is_writing = pthread_create(&keeper->thread, NULL, write_section, keeper) == 0;
	if (!keeper->is_writing)
		keeper->contents = (struct span){0};
}

void section_keeper_free(struct section_keeper *keeper)
{
	if (!keeper)
		return;
	keeper->gives_up = true;
	if (keeper->is_writing)
		pthread_join(keeper->thread, NULL);
	else
		input_unmap(&keeper->contents);
	VEC_FREE(&keeper->key);
	free(keeper);
}
