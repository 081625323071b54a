/* Where to look for binaries: the part of profile_options.h that commands without a recording use too. */
#include "cli/profile_options.h"

#include <sys/stat.h>

const struct command_option image_search_group[] = {
	{"symfs", 0, OPTION_PATH, offsetof(struct image_search, symfs), "DIR",
         "Look for binaries and debug files under DIR"},
	{"vmlinux", 'k', OPTION_PATH, offsetof(struct image_search, vmlinux), "FILE", "The kernel's image"},
	{"kallsyms", 0, OPTION_PATH, offsetof(struct image_search, kallsyms), "FILE",
         "A copy of the recorded machine's /proc/kallsyms"},
	{"btf", 0, OPTION_PATH, offsetof(struct image_search, btf), "FILE",
         "The kernel's types, where there is no DWARF"},
	{"buildid-dir", 0, OPTION_PATH, offsetof(struct image_search, cache_folder), "DIR",
         "The cache of binaries by build id (default: ~/.debug)"},
	{"no-cache", 0, OPTION_FLAG, offsetof(struct image_search, no_cache), NULL,
         "Neither use nor keep earlier analyses in ~/.cache/hotfield"},
	{0},
};

static const char *variable(const char *name)
{
	const char *value = secure_getenv(name);
	return value && *value ? value : NULL;
}

const char *build_id_cache_folder(struct invocation *invocation, const char *given)
{
	const char *folder = given ? given : variable("PERF_BUILDID_DIR");
	return folder || !variable("HOME") ? folder : arena_format(&invocation->arena, "%s/.debug", variable("HOME"));
}

static uint64_t cache_limit(struct invocation *invocation)
{
	/* The DWARF of a few builds of a large server. */
	enum { USUAL_MEGABYTES = 4096 };
	const char *given = variable("HOTFIELD_CACHE_MB");
	char *end = NULL;
	uint64_t megabytes = given ? strtoull(given, &end, 10) : USUAL_MEGABYTES;
	if (!given || (!*end && megabytes <= UINT32_MAX))
		return megabytes << 20;
	notices_add(invocation->notices, NOTICE_WARNING,
	            "HOTFIELD_CACHE_MB is '%s', which is no number of megabytes, so the cache is not used", given);
	return 0;
}

/* The XDG specification has relative paths ignored. */
static struct cache user_cache(struct invocation *invocation)
{
	const char *base = variable("XDG_CACHE_HOME"), *home = variable("HOME");
	uint64_t limit = cache_limit(invocation);
	if (limit && base && base[0] == '/')
		return (struct cache){arena_format(&invocation->arena, "%s/hotfield", base), limit};
	if (limit && home && home[0] == '/')
		return (struct cache){arena_format(&invocation->arena, "%s/.cache/hotfield", home), limit};
	return (struct cache){0};
}

struct image_search complete_image_search(struct invocation *invocation, const struct image_search *given)
{
	struct image_search search = *given;
	search.cache_folder = build_id_cache_folder(invocation, given->cache_folder);
	struct stat status;
	if (given->cache_folder && stat(given->cache_folder, &status) == 0 && S_ISREG(status.st_mode))
		notices_add(invocation->notices, NOTICE_WARNING,
		            "--buildid-dir: %s is a file; unpack an archive with tar, and name the folder",
		            given->cache_folder);
	search.debuginfod_urls = variable("DEBUGINFOD_URLS");
	search.cache = given->no_cache ? (struct cache){0} : user_cache(invocation);
	search.threads = invocation->workers.count;
	return search;
}
