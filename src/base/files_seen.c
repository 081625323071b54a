#include "base/files_seen.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/input_file.h"
#include "base/intern.h"
#include "base/lock.h"
#include "base/vec.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

enum {
	UNREPEATABLE = 0,
	SYSTEM_FILE = 2, /* Every other state is odd. */
	/* A second change can get the same time as the first: within a tick of the kernel's clock, or within two
	 * seconds on a file system that keeps no fractions. */
	TICK = 10 * 1000 * 1000,
	COARSE_TICK = 2 * NANOSECONDS_PER_SECOND,
	PATH_LIMIT = 100 * 1000, /* Checking more takes as long as most analyses. */
};

struct seen_file {
	uint64_t state;
	uint64_t size, contents; /* Of a system file that was read; `contents` is a hash, or else 0. */
};

static struct {
	atomic_bool is_started;
	pthread_mutex_t lock;
	struct interner paths; /* An id is an index in `files`. */
	VEC(struct seen_file) files;
} seen = {.lock = PTHREAD_MUTEX_INITIALIZER};

void files_seen_start(void)
{
	seen.is_started = true;
}

static bool is_system_file(const char *path, const struct stat *status)
{
	struct statfs system;
	return major(status->st_dev) == 0 && statfs(path, &system) == 0 &&
	       (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC);
}

uint64_t file_state(const char *path)
{
	struct stat status;
	uint64_t now = clock_now(CLOCK_REALTIME);
	if (stat(path, &status) != 0)
		return hash_mix(0, (uint64_t)errno) | 1;
	if (is_system_file(path, &status))
		return SYSTEM_FILE;
	uint64_t changed = nanoseconds_of(status.st_ctim);
	if (S_ISFIFO(status.st_mode) || changed + (status.st_ctim.tv_nsec ? TICK : COARSE_TICK) > now)
		return UNREPEATABLE;
	uint64_t facts[] = {status.st_dev, status.st_ino, (uint64_t)status.st_size, nanoseconds_of(status.st_mtim),
	                    changed};
	return hash_bytes(facts, sizeof(facts)) | 1;
}

static void note(const char *path, struct seen_file now)
{
	HOLD_LOCK(&seen.lock);
	if (seen.files.count > PATH_LIMIT)
		return;
	uint32_t id = intern_bytes(&seen.paths, path, strlen(path));
	if (id == seen.files.count)
		VEC_PUSH(&seen.files, now);
	struct seen_file *known = &seen.files.items[id];
	if (known->state != now.state || (known->contents && now.contents && known->contents != now.contents))
		known->state = UNREPEATABLE;
	else if (now.contents)
		*known = now;
}

void files_seen_note(const char *path)
{
	if (seen.is_started)
		note(path, (struct seen_file){file_state(path)});
}

static uint64_t hash_of(struct span contents)
{
	return hash_bytes(contents.bytes, contents.size) | 1;
}

void files_seen_note_contents(const char *path, struct span contents)
{
	if (seen.is_started && file_state(path) == SYSTEM_FILE)
		note(path, (struct seen_file){SYSTEM_FILE, contents.size, hash_of(contents)});
}

void files_seen_note_unrepeatable(const char *what)
{
	if (seen.is_started)
		note(what, (struct seen_file){UNREPEATABLE});
}

bool files_seen_write(FILE *out, bool (*matters)(const void *context, const char *path), const void *context)
{
	HOLD_LOCK(&seen.lock);
	VEC_EACH (file, &seen.files) {
		const char *path = interned_bytes(&seen.paths, (uint32_t)(file - seen.files.items), NULL);
		if (matters && !matters(context, path))
			continue;
		if (file->state == UNREPEATABLE)
			return false;
		fwrite(file, sizeof(*file), 1, out);
		fwrite(path, strlen(path) + 1, 1, out);
	}
	fwrite(&(struct seen_file){0}, sizeof(struct seen_file), 1, out);
	return seen.is_started && seen.files.count <= PATH_LIMIT;
}

static bool has_contents(const char *path, const struct seen_file *file)
{
	AUTO_FREE char *text = NULL;
	size_t size = 0;
	error_free(input_read(path, file->size, &text, &size));
	return text && hash_of((struct span){(const uint8_t *)text, size}) == file->contents;
}

static const char *take_file(struct cursor *cursor, struct seen_file *file)
{
	file->state = cursor_u64(cursor);
	file->size = cursor_u64(cursor);
	file->contents = cursor_u64(cursor);
	return file->state ? cursor_string(cursor) : NULL;
}

bool files_seen_are_same(struct cursor *cursor)
{
	struct cursor again = *cursor;
	struct seen_file file;
	for (const char *path; (path = take_file(cursor, &file));)
		if (cursor->failed || file_state(path) != file.state || (file.contents && !has_contents(path, &file)))
			return false;
	for (const char *path; (path = take_file(&again, &file));)
		note(path, file);
	return !cursor->failed;
}
