#include "tune/folders.h"

#include "base/input_file.h"
#include "base/memory_stream.h"
#include "base/path.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* A larger text is data, not part of a build system. */
enum { RELOCATED_SIZE_LIMIT = 64 << 20 };
/* The copy, the one in use, and three builds exist at once. */
enum { COPIES = 5 };

static bool is_name_character(char character)
{
	return isalnum((unsigned char)character) || (character && strchr("._-+~@", character)) ||
	       (unsigned char)character > 127;
}

/* Whether a path that starts at `at` is the end of a longer one. A flag's letters, as in -I/src, are not. */
static bool continues_path(const char *text, const char *at)
{
	const char *start = at;
	while (at > text && is_name_character(at[-1]))
		at--;
	return at != start && (*at != '-' || (at > text && at[-1] == '/'));
}

static char *with_path_replaced(const char *text, const char *from, const char *to)
{
	size_t length = strlen(from);
	struct memory_stream written;
	FILE *out = memory_stream_open(&written);
	const char *done = text;
	for (const char *at = text; (at = strstr(at, from)); at += length) {
		if (is_name_character(at[length]) || continues_path(text, at))
			continue;
		fprintf(out, "%.*s%s", (int)(at - done), done, to);
		done = at + length;
	}
	fputs(done, out);
	return memory_stream_close(&written);
}

/* How a path with unusual characters is written without quotes: by a shell, by make, and by ninja. */
static const struct spelling {
	char escape;
	const char *escaped;
} spellings[] = {{'\\', " '\"$&()#;"}, {'\\', " #"}, {'$', " :$"}};

static char *spelled(const char *path, const struct spelling *spelling)
{
	char *text = memory_zeroed(strlen(path) + 1, 2), *end = text;
	for (; *path; path++) {
		if (strchr(spelling->escaped, *path))
			*end++ = spelling->escape;
		*end++ = *path;
	}
	return text;
}

char *text_relocated(const char *text, const char *from, const char *to)
{
	char *done = with_path_replaced(text, from, to);
	for (size_t i = 0; i < COUNT_OF(spellings); i++) {
		AUTO_FREE char *old = spelled(from, &spellings[i]), *new = spelled(to, &spellings[i]);
		if (strcmp(old, from) == 0)
			continue;
		AUTO_FREE char *before = done;
		done = with_path_replaced(before, old, new);
	}
	return done;
}

/* How much of a path is the same in every spelling. */
static size_t plain_length(const char *path)
{
	size_t length = strlen(path);
	for (size_t i = 0; i < COUNT_OF(spellings); i++)
		length = MIN(length, strcspn(path, spellings[i].escaped));
	return length;
}

static int is_entry(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

path_list folder_names(const char *folder, struct arena *arena)
{
	path_list names = {0};
	struct dirent **entries = NULL;
	int count = scandir(folder, &entries, is_entry, alphasort);
	for (int i = 0; i < count; i++) {
		VEC_PUSH(&names, arena_string(arena, entries[i]->d_name));
		free(entries[i]);
	}
	free((void *)entries);
	return names;
}

static const char *joined(struct arena *arena, const char *folder, const char *name)
{
	return arena_format(arena, "%s/%s", folder, name);
}

static bool is_listed(const path_list *list, const char *path)
{
	VEC_EACH (each, list)
		if (strcmp(*each, path) == 0)
			return true;
	return false;
}

void folder_remove(const char *path)
{
	struct stat status;
	if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
		chmod(path, S_IRWXU);
		AUTO_ARENA struct arena arena = {0};
		AUTO_VEC path_list names = folder_names(path, &arena);
		VEC_EACH (name, &names)
			folder_remove(joined(&arena, path, *name));
	}
	remove(path);
}

static struct error *copy_error(const char *from, const char *to)
{
	bool is_full = errno == ENOSPC || errno == EDQUOT;
	struct error *error = error_system(errno, "cannot copy %s to %s", from, to);
	return is_full ? error_cure(error, "set TMPDIR to a folder with more room") : error;
}

/* With `text`, unless that is NULL, for its contents. */
static struct error *copy_file(const char *from, const char *to, const struct stat *status, const char *text)
{
	AUTO_CLOSE int source = open(from, O_RDONLY | O_CLOEXEC);
	AUTO_CLOSE int copy = source < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);
	ssize_t sent = copy < 0 ? -1 : text ? dprintf(copy, "%s", text) : 1;
	while (!text && sent > 0)
		sent = sendfile(copy, source, NULL, INT_MAX);
	if (sent < 0 || fchmod(copy, (status->st_mode & ACCESSPERMS) | S_IRUSR) != 0 ||
	    futimens(copy, (struct timespec[]){status->st_atim, status->st_mtim}) != 0)
		return copy_error(from, to);
	return NULL;
}

static const char *link_text(struct arena *arena, const char *path)
{
	char text[PATH_MAX];
	ssize_t size = readlink(path, text, sizeof(text));
	return arena_format(arena, "%.*s", size > 0 ? (int)size : 0, text);
}

static bool is_unchanged(struct arena *arena, const char *from, const char *to, const struct stat *status)
{
	struct stat other;
	if (lstat(to, &other) != 0 || (status->st_mode & S_IFMT) != (other.st_mode & S_IFMT))
		return false;
	if (S_ISLNK(status->st_mode))
		return strcmp(link_text(arena, from), link_text(arena, to)) == 0;
	return S_ISDIR(status->st_mode) ||
	       (status->st_mode == other.st_mode && status->st_size == other.st_size &&
	        status->st_mtim.tv_sec == other.st_mtim.tv_sec && status->st_mtim.tv_nsec == other.st_mtim.tv_nsec);
}

static struct error *mirror_entries(const char *from, const char *to)
{
	AUTO_ARENA struct arena arena = {0};
	AUTO_VEC path_list present = folder_names(to, &arena), wanted = folder_names(from, &arena);
	VEC_EACH (name, &present)
		if (lstat(joined(&arena, from, *name), &(struct stat){0}) != 0)
			folder_remove(joined(&arena, to, *name));
	VEC_EACH (name, &wanted)
		TRY(folder_mirror(joined(&arena, from, *name), joined(&arena, to, *name)));
	return NULL;
}

struct error *folder_mirror(const char *from, const char *to)
{
	AUTO_ARENA struct arena arena = {0};
	struct stat status;
	if (lstat(from, &status) != 0)
		return copy_error(from, to);
	if (!is_unchanged(&arena, from, to, &status)) {
		folder_remove(to);
		if (S_ISREG(status.st_mode))
			return copy_file(from, to, &status, NULL);
		if ((S_ISLNK(status.st_mode) && symlink(link_text(&arena, from), to) != 0) ||
		    (S_ISFIFO(status.st_mode) && mkfifo(to, status.st_mode) != 0) ||
		    (S_ISDIR(status.st_mode) && mkdir(to, S_IRWXU) != 0))
			return copy_error(from, to);
	}
	return S_ISDIR(status.st_mode) ? mirror_entries(from, to) : NULL;
}

struct importing {
	const struct folder_import *import;
	struct timespec now;
	uint64_t room;
	path_list open_folders; /* Canonical. */
};

static bool is_source(const char *path)
{
	return fnmatch("*.@(c|cc|cpp|cxx|c++|C|h|hh|hpp|hxx|rs)", path, FNM_EXTMATCH) == 0;
}

static struct error *import_file(struct importing *importing, const char *from, const char *to, struct stat *status)
{
	const struct folder_import *import = importing->import;
	if ((uint64_t)status->st_size > importing->room)
		return error_cure(
			error_new("%s is too large to copy %d times into the scratch folder", import->from, COPIES),
			"run it in a smaller folder, or set TMPDIR to one with more room");
	importing->room -= (uint64_t)status->st_size;
	if (import->renews_sources && is_source(from))
		status->st_mtim = importing->now;
	AUTO_UNMAP struct span contents = {0};
	if (status->st_size <= RELOCATED_SIZE_LIMIT)
		error_free(input_map(from, &contents));
	AUTO_FREE char *relocated = NULL;
	if (contents.size && !memchr(contents.bytes, 0, contents.size) &&
	    memmem(contents.bytes, contents.size, import->from, plain_length(import->from))) {
		AUTO_FREE char *text = string_format("%.*s", (int)contents.size, (const char *)contents.bytes);
		relocated = text_relocated(text, import->from, import->used_at);
	}
	return copy_file(from, to, status, relocated);
}

static bool is_the_systems(const char *path)
{
	static const char system_paths[] = "/@(usr|bin|sbin|lib*|etc|opt|nix|snap|dev|proc|sys)/*";
	struct stat status;
	bool is_own = getuid() != 0 && stat(path, &status) == 0 && status.st_uid == getuid() &&
	              (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
	return !is_own && !path_within(path, "/dev/shm") && fnmatch(system_paths, path, FNM_EXTMATCH) == 0;
}

/* What a link to `target` says in the copy. NULL where it cannot stay a link: a build could write through it, to a
 * file of the user's. */
static const char *copied_link(const struct importing *importing, const char *target, struct arena *arena)
{
	const struct folder_import *import = importing->import;
	if (strcmp(target, import->from) == 0 || path_within(target, import->from))
		return arena_format(arena, "%s%s", import->used_at, target + strlen(import->from));
	const char *upwards = ".";
	for (size_t i = importing->open_folders.count; i--; upwards = joined(arena, upwards, ".."))
		if (strcmp(importing->open_folders.items[i], target) == 0)
			return upwards;
	return is_the_systems(target) && !path_within(import->from, target) ? target : NULL;
}

static bool holds_what_is_copied(const struct importing *importing, const char *target)
{
	VEC_EACH (folder, &importing->open_folders)
		if (path_within(*folder, target))
			return true;
	return strcmp(target, "/") == 0;
}

static struct error *import_entry(struct importing *importing, const char *from, const char *to)
{
	const struct folder_import *import = importing->import;
	AUTO_ARENA struct arena arena = {0};
	struct stat status;
	if (import->should_stop(import->context))
		return error_new("stopped while copying %s", import->from);
	/* The build and the workload could not read it either. */
	if (is_listed(&import->left_out, from) || lstat(from, &status) != 0 ||
	    (!S_ISLNK(status.st_mode) && access(from, R_OK) != 0))
		return NULL;
	if (S_ISLNK(status.st_mode)) {
		AUTO_FREE char *target = realpath(from, NULL);
		AUTO_FREE char *dangling = text_relocated(link_text(&arena, from), import->from, import->used_at);
		const char *text = target ? copied_link(importing, target, &arena) : dangling;
		if (text)
			return symlink(text, to) == 0 ? NULL : copy_error(from, to);
		if (!holds_what_is_copied(importing, target))
			return import_entry(importing, target, to);
		notices_add(import->notices, NOTICE_WARNING,
		            "the link %s leads up to %s, and is left out of the copy: if it is needed, start there",
		            from, target);
		return NULL;
	}
	if (!S_ISDIR(status.st_mode))
		return S_ISREG(status.st_mode) ? import_file(importing, from, to, &status) : folder_mirror(from, to);
	if (mkdir(to, S_IRWXU) != 0)
		return copy_error(from, to);
	VEC_PUSH(&importing->open_folders, from);
	AUTO_VEC path_list names = folder_names(from, &arena);
	VEC_EACH (name, &names)
		TRY(import_entry(importing, joined(&arena, from, *name), joined(&arena, to, *name)));
	importing->open_folders.count--;
	return NULL;
}

struct error *folder_import(const struct folder_import *import)
{
	struct importing importing = {import, .room = UINT64_MAX};
	/* The clock of file times: with the exact one, a file that is built at once could seem older than its source.
	 */
	clock_gettime(CLOCK_REALTIME_COARSE, &importing.now);
	AUTO_FREE char *parent = path_folder(import->to);
	struct statvfs disk;
	if (statvfs(parent, &disk) == 0)
		importing.room = disk.f_bavail * disk.f_frsize / COPIES;
	struct error *error = import_entry(&importing, import->from, import->to);
	VEC_FREE(&importing.open_folders);
	return error;
}

static void find_files(const char *folder, const struct file_search *search, struct arena *arena, path_list *found)
{
	AUTO_ARENA struct arena names_arena = {0};
	AUTO_VEC path_list names = folder_names(folder, &names_arena);
	VEC_EACH (name, &names) {
		const char *path = joined(&names_arena, folder, *name);
		struct stat status;
		if (is_listed(&search->left_out, path) || lstat(path, &status) != 0)
			continue;
		int age = COMPARE(status.st_mtim.tv_sec, search->changed_after.tv_sec)
		                  ?: COMPARE(status.st_mtim.tv_nsec, search->changed_after.tv_nsec);
		if (S_ISDIR(status.st_mode))
			find_files(path, search, arena, found);
		else if (S_ISREG(status.st_mode) && age >= 0 && (!search->name || strcmp(*name, search->name) == 0))
			VEC_PUSH(found, arena_string(arena, path));
	}
}

path_list folder_find(const char *folder, const struct file_search *search, struct arena *arena)
{
	path_list found = {0};
	find_files(folder, search, arena, &found);
	return found;
}
