/* An entry is one file: the contents, the key, and the CRC-32 of the contents. It gets its name once it is whole. */
#include "base/cache.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/input_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
	HASH_DIGITS = 16,
	CHECK_SIZE = 256 << 10,      /* It stays in the processor's cache between reading and summing. */
	PIECE_SIZE = 16 << 20,       /* What a disk takes in a moment, so that giving up is quick. */
	BLOCK_SIZE = 4096,           /* Direct writes must be aligned to it. */
	LEAST_DIRECT_SIZE = 1 << 20, /* Less is copied sooner than a disk answers. */
	SPARE_ROOM = 1 << 30,        /* The last of a disk is for the user's own files. */
	ENTRY_LIMIT = 1000,          /* Each write lists them all. */
};

void cache_key_add(cache_key *key, const void *bytes, size_t size)
{
	VEC_RESERVE(key, size);
	if (size)
		memcpy(key->items + key->count, bytes, size);
	key->count += size;
}

void cache_key_add_text(cache_key *key, const char *text)
{
	cache_key_add_number(key, text ? strlen(text) : UINT64_MAX);
	cache_key_add(key, text, text ? strlen(text) : 0);
}

static char *path_of(const struct cache *cache, const char *kind, const cache_key *key)
{
	return string_format("%s/%0*" PRIx64 ".%s", cache->folder, HASH_DIGITS, hash_bytes(key->items, key->count),
	                     kind);
}

/* Without a mapping, whose pages would all count as the process's memory. */
static bool is_whole(int descriptor, uint64_t size, const cache_key *key)
{
	uint32_t sum = 0;
	size_t trailer_size = key->count + sizeof(sum);
	AUTO_FREE uint8_t *buffer = memory_resize(NULL, MAX(CHECK_SIZE, trailer_size), 1);
	for (uint64_t done = 0; done < size;) {
		ssize_t got = pread(descriptor, buffer, MIN(CHECK_SIZE, size - done), (off_t)done);
		if (got <= 0)
			return false;
		sum = libdeflate_crc32(sum, buffer, (size_t)got);
		done += (uint64_t)got;
	}
	return pread(descriptor, buffer, trailer_size, (off_t)size) == (ssize_t)trailer_size &&
	       memcmp(buffer, key->items, key->count) == 0 && memcmp(buffer + key->count, &sum, sizeof(sum)) == 0;
}

bool cache_read(const struct cache *cache, const char *kind, const cache_key *key, struct span *contents)
{
	AUTO_FREE char *path = cache->folder ? path_of(cache, kind, key) : NULL;
	AUTO_CLOSE int descriptor = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW) : -1;
	struct stat status;
	size_t trailer_size = key->count + sizeof(uint32_t);
	/* Another user could make an entry say anything. */
	if (descriptor < 0 || fstat(descriptor, &status) != 0 || status.st_uid != geteuid() ||
	    (size_t)status.st_size <= trailer_size)
		return false;
	size_t size = (size_t)status.st_size - trailer_size;
	void *bytes =
		is_whole(descriptor, size, key) ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : MAP_FAILED;
	if (bytes == MAP_FAILED)
		return false;
	futimens(descriptor, NULL);
	*contents = (struct span){bytes, size};
	return true;
}

/* Under sudo the home may be another user's, who could not delete what root leaves there. */
static bool make_own_folder(const char *folder, bool is_innermost)
{
	struct stat status;
	if (stat(folder, &status) == 0)
		return status.st_uid == geteuid() || (!is_innermost && status.st_mode & S_ISVTX);
	const char *slash = strrchr(folder, '/');
	AUTO_FREE char *parent = slash && slash > folder ? string_format("%.*s", (int)(slash - folder), folder) : NULL;
	if (!parent || !make_own_folder(parent, false))
		return false;
	return mkdir(folder, S_IRWXU) == 0 || access(folder, W_OK) == 0;
}

struct entry {
	char *name;
	uint64_t used_at, size;
};

static int newest_first(const void *left, const void *right)
{
	return COMPARE(((const struct entry *)right)->used_at, ((const struct entry *)left)->used_at);
}

/* What killed writers left has such a name too. */
static bool is_entry_name(const char *name)
{
	return strspn(name, "0123456789abcdef") == HASH_DIGITS && name[HASH_DIGITS] == '.';
}

static void trim(const struct cache *cache)
{
	DIR *folder = opendir(cache->folder);
	if (!folder)
		return;
	AUTO_VEC VEC(struct entry) entries = {0};
	struct stat status;
	for (const struct dirent *file; (file = readdir(folder));)
		if (is_entry_name(file->d_name) &&
		    fstatat(dirfd(folder), file->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
			VEC_PUSH(&entries, (struct entry){string_copy(file->d_name), nanoseconds_of(status.st_mtim),
			                                  (uint64_t)status.st_size});
	VEC_SORT(&entries, newest_first);
	uint64_t total = 0;
	VEC_EACH (entry, &entries) {
		if (total + entry->size > cache->limit || entry - entries.items >= ENTRY_LIMIT)
			unlinkat(dirfd(folder), entry->name, 0);
		else
			total += entry->size;
		free(entry->name);
	}
	closedir(folder);
}

static bool has_room(const struct cache *cache, uint64_t size)
{
	struct statvfs disk;
	struct rlimit file_size;
	return statvfs(cache->folder, &disk) == 0 && disk.f_bavail * disk.f_frsize >= size + SPARE_ROOM &&
	       getrlimit(RLIMIT_FSIZE, &file_size) == 0 && size <= file_size.rlim_cur;
}

static bool write_whole(int descriptor, const void *bytes, size_t size)
{
	return TEMP_FAILURE_RETRY(write(descriptor, bytes, size)) == (ssize_t)size;
}

/* Copying a large section into the page cache would cost a third as much as inflating it. A direct write costs no
 * processor time. */
static bool write_entry(int descriptor, const cache_key *key, struct span contents, const atomic_bool *gives_up)
{
	uint32_t sum = 0;
	for (size_t done = 0, size; done < contents.size; done += size) {
		const uint8_t *piece = contents.bytes + done;
		size_t left = contents.size - done;
		bool is_direct = left >= LEAST_DIRECT_SIZE && (uintptr_t)piece % BLOCK_SIZE == 0;
		size = MIN(PIECE_SIZE, is_direct ? left - left % BLOCK_SIZE : left);
		fcntl(descriptor, F_SETFL, is_direct ? O_DIRECT : 0);
		if ((gives_up && *gives_up && left > PIECE_SIZE) || !write_whole(descriptor, piece, size))
			return false;
		sum = libdeflate_crc32(sum, piece, size);
	}
	fcntl(descriptor, F_SETFL, 0);
	return write_whole(descriptor, key->items, key->count) && write_whole(descriptor, &sum, sizeof(sum));
}

void cache_write(const struct cache *cache, const char *kind, const cache_key *key, struct span contents,
                 const atomic_bool *gives_up)
{
	uint64_t size = contents.size + key->count + sizeof(uint32_t);
	if (!cache->folder || size > cache->limit || !make_own_folder(cache->folder, true) || !has_room(cache, size))
		return;
	AUTO_FREE char *path = path_of(cache, kind, key);
	AUTO_FREE char *scratch = string_format("%s.XXXXXX", path);
	AUTO_CLOSE int descriptor = mkostemp(scratch, O_CLOEXEC);
	if (descriptor >= 0 && (!write_entry(descriptor, key, contents, gives_up) || rename(scratch, path) != 0))
		unlink(scratch);
	trim(cache);
}
