/* Where to look for binaries: the part of profile_options.h that commands without a recording use too. */
#include "cli/profile_options.h"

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

struct image_search complete_image_search(struct invocation *invocation, const struct image_search *given)
{
	struct image_search search = *given;
	search.cache_folder = build_id_cache_folder(invocation, given->cache_folder);
	search.debuginfod_urls = variable("DEBUGINFOD_URLS");
	search.threads = invocation->workers.count;
	return search;
}
