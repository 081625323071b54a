#include "record/cache_contents.h"

#include "base/clock.h"
#include "base/compare_text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdbool.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* What perf, the recorder and an unpacked archive put in a build's folder. */
static bool is_cached_file(const char *name)
{
	static const char *const names[] = {"elf", "debug", "vdso", "kallsyms", "probes", "btf", "dwp"};
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (strcmp(name, names[i]) == 0)
			return true;
	return starts_with(name, "dwo-");
}

static char *link_of(const struct cache_contents *contents, const char *id)
{
	return string_format("%s/.build-id/%.2s/%s", contents->folder, id, id + 2);
}

static bool is_linked_id(const struct cache_contents *contents, const char *name)
{
	if (strlen(name) <= 2 || name[strspn(name, "0123456789abcdef")])
		return false;
	AUTO_FREE char *link = link_of(contents, name);
	struct stat status;
	return lstat(link, &status) == 0 && S_ISLNK(status.st_mode);
}

static void add_file(struct cache_contents *contents, const FTSENT *file)
{
	const FTSENT *parent = file->fts_parent;
	const char *folder =
		arena_format(&contents->arena, "%.*s", file->fts_pathlen - file->fts_namelen - 1, file->fts_path);
	struct cached_build *build = NULL;
	for (size_t i = contents->builds.count; !build && i--;)
		build = strcmp(contents->builds.items[i].id, parent->fts_name) == 0 ? &contents->builds.items[i] : NULL;
	if (!build) {
		VEC_PUSH(&contents->builds, (struct cached_build){arena_string(&contents->arena, parent->fts_name)});
		build = VEC_LAST(&contents->builds);
	}
	if (!build->folders.count || strcmp(*VEC_LAST(&build->folders), folder) != 0)
		VEC_PUSH(&build->folders, folder);
	build->size += (uint64_t)file->fts_statp->st_size;
	build->used_at = MAX(build->used_at, nanoseconds_of(parent->fts_statp->st_mtim));
}

static int by_use(const void *left, const void *right)
{
	const struct cached_build *a = left, *b = right;
	return COMPARE(a->used_at, b->used_at) ?: strcmp(a->id, b->id);
}

struct error *cache_contents_read(const char *folder, struct cache_contents *contents)
{
	AUTO_FREE char *real = realpath(folder, NULL);
	if (!real)
		return errno == ENOENT ? NULL : error_system(errno, "cannot read %s", folder);
	contents->folder = arena_string(&contents->arena, real);
	FTS *walk = fts_open((char *[]){real, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
	if (!walk)
		return error_system(errno, "cannot read %s", folder);
	struct error *error = NULL;
	for (FTSENT *entry; !error && (entry = fts_read(walk));) {
		if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR)
			error = error_system(entry->fts_errno, "cannot read %s", entry->fts_path);
		else if (entry->fts_info == FTS_F && entry->fts_level > 1 && is_cached_file(entry->fts_name) &&
		         is_linked_id(contents, entry->fts_parent->fts_name))
			add_file(contents, entry);
	}
	fts_close(walk);
	VEC_SORT(&contents->builds, by_use);
	return error;
}

void cache_contents_free(struct cache_contents *contents)
{
	VEC_EACH (build, &contents->builds)
		VEC_FREE(&build->folders);
	VEC_FREE(&contents->builds);
	arena_free(&contents->arena);
}

const char *cached_path(struct cache_contents *contents, const char *build_folder)
{
	const char *path = build_folder + strlen(contents->folder);
	path += path[1] == '[';
	return arena_format(&contents->arena, "%.*s", (int)(strrchr(path, '/') - path), path);
}

/* Those that this leaves empty, from `path` up. */
static void remove_empty_folders(const struct cache_contents *contents, const char *path)
{
	AUTO_FREE char *folder = string_copy(path);
	while (strlen(folder) > strlen(contents->folder) && rmdir(folder) == 0)
		*strrchr(folder, '/') = '\0';
}

static struct error *remove_files(const char *path)
{
	DIR *folder = opendir(path);
	struct error *error = folder ? NULL : error_system(errno, "cannot remove %s", path);
	for (struct dirent *entry; !error && (entry = readdir(folder));)
		if (is_cached_file(entry->d_name) && unlinkat(dirfd(folder), entry->d_name, 0) != 0 && errno != EISDIR)
			error = error_system(errno, "cannot remove %s/%s", path, entry->d_name);
	if (folder)
		closedir(folder);
	return error;
}

struct error *cached_build_remove(const struct cache_contents *contents, const struct cached_build *build)
{
	VEC_EACH (folder, &build->folders) {
		TRY(remove_files(*folder));
		remove_empty_folders(contents, *folder);
	}
	AUTO_FREE char *link = link_of(contents, build->id);
	/* One that still leads somewhere leads to what is not the cache's. */
	if (access(link, F_OK) != 0 && unlink(link) != 0 && errno != ENOENT)
		return error_system(errno, "cannot remove %s", link);
	return NULL;
}
