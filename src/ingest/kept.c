#include "ingest/kept.h"

#include "base/files_seen.h"
#include "base/input_file.h"
#include "profile/saved.h"
#include "profile/tables.h"

#include <link.h>
#include <sys/utsname.h>
#include <unistd.h>

/* Writing and reading a row takes about as long as counting a sample, so a profile of single samples gains nothing. */
enum { ROW_LIMIT = 1 << 20 };

static int add_loaded_object(struct dl_phdr_info *object, __attribute__((unused)) size_t size, void *key)
{
	uint64_t state = file_state(object->dlpi_name[0] ? object->dlpi_name : "/proc/self/exe");
	cache_key_add_number(key, state);
	return !state;
}

cache_key kept_key_start(const struct image_search *search)
{
	cache_key key = {0};
	if (!search->cache.folder || dl_iterate_phdr(add_loaded_object, &key) != 0) {
		VEC_FREE(&key);
		return key;
	}
	/* The vdso is the running kernel's, and a recording of this host is trusted further. */
	struct utsname system = {0};
	uname(&system);
	const char *texts[] = {system.nodename,         system.release,        system.version, search->symfs,
	                       search->vmlinux,         search->kallsyms,      search->btf,    search->cache_folder,
	                       search->debuginfod_urls, search->running_system};
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		cache_key_add_text(&key, texts[i]);
	return key;
}

struct profile *kept_read(const struct cache *cache, const char *kind, const cache_key *key)
{
	AUTO_UNMAP struct span contents = {0};
	if (!cache_read(cache, kind, key, &contents))
		return NULL;
	struct cursor cursor = cursor_of(contents);
	return files_seen_are_same(&cursor) ? profile_read_as_is((struct span){cursor.at, cursor_left(&cursor)}) : NULL;
}

void kept_write(const struct cache *cache, const char *kind, const cache_key *key, const struct profile *profile,
                bool (*matters)(const void *context, const char *path), const void *context)
{
	size_t rows = 0, size;
	for (enum profile_table table = 0; table < PROFILE_TABLE_COUNT; table++)
		rows += table_rows(profile, table)->count;
	if (rows > ROW_LIMIT)
		return;
	AUTO_FREE char *bytes = NULL;
	FILE *out = open_memstream(&bytes, &size);
	if (!out)
		memory_exhausted();
	bool is_whole = files_seen_write(out, matters, context) && profile_write_as_is(profile, out);
	if (fclose(out) == 0 && is_whole)
		cache_write(cache, kind, key, (struct span){(const uint8_t *)bytes, size}, NULL);
}

static bool is_worth_keeping(const struct load_options *options)
{
	/* Compared as bytes, so that a new kind of filter is not overlooked. */
	static const struct sample_filter no_filter;
	struct sample_filter filter = options->ingest.filter;
	struct profile_wants wants = wants_implied(options->ingest.wants);
	filter.pids = filter.tids = no_filter.pids;
	for (size_t i = 0; i < options->input_count; i++)
		if (strcmp(options->inputs[i], "-") == 0)
			return false;
	return memcmp(&filter, &no_filter, sizeof(filter)) == 0 && !options->replaced && !options->head_start &&
	       (wants.instructions || wants.stacks || wants.frames || wants.lines);
}

cache_key kept_key_of_load(const struct load_options *options)
{
	_Static_assert(sizeof(struct ingest_options) ==
	                               sizeof(struct profile_wants) + sizeof(struct sample_filter) + 32 &&
	                       sizeof(struct load_options) == sizeof(struct ingest_options) + 48,
	               "a new option must be part of the key");
	const struct profile_wants *wants = &options->ingest.wants;
	cache_key key = is_worth_keeping(options) ? kept_key_start(options->ingest.search) : (cache_key){0};
	if (!key.count)
		return key;
	AUTO_FREE char *folder = getcwd(NULL, 0);
	cache_key_add_text(&key, folder);
	cache_key_add(&key, wants, offsetof(struct profile_wants, all_typedefs) + sizeof(bool));
	uint32_t numbers[] = {wants->stack_options.inlines,
	                      wants->stack_options.lines,
	                      wants->stack_options.max_depth,
	                      options->ingest.keep_skid,
	                      options->ignores_order,
	                      options->compaction,
	                      wants->typedefs != NULL,
	                      options->ingest.filter.pids.count > 0,
	                      options->ingest.filter.tids.count > 0,
	                      (uint32_t)options->input_count};
	cache_key_add(&key, numbers, sizeof(numbers));
	for (size_t i = 0; i < options->input_count; i++)
		cache_key_add_text(&key, options->inputs[i]);
	for (const char *const *name = wants->typedefs; name && *name; name++)
		cache_key_add_text(&key, *name);
	return key;
}
