#include "base/input_file.h"

#include "base/clock.h"
#include "base/files_seen.h"
#include "base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_SIZE = 64 * 1024 };

void close_descriptor(const int *descriptor)
{
	if (*descriptor >= 0)
		close(*descriptor);
}

struct error *input_open(const char *path, int *descriptor)
{
	struct stat status;
	*descriptor = -1;
	files_seen_note(path);
	if (stat(path, &status) != 0)
		return error_system(errno, "%s", path);
	if (!S_ISREG(status.st_mode))
		return error_new("%s: %s", path, S_ISDIR(status.st_mode) ? "is a directory" : "is not a regular file");
	*descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	return *descriptor < 0 ? error_system(errno, "%s", path) : NULL;
}

struct error *input_map(const char *path, struct span *contents)
{
	AUTO_CLOSE int descriptor = -1;
	struct stat status;
	*contents = (struct span){0};
	TRY(input_open(path, &descriptor));
	if (fstat(descriptor, &status) != 0)
		return error_system(errno, "%s", path);
	if (status.st_size == 0)
		return NULL;
	void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
	if (bytes == MAP_FAILED)
		return error_system(errno, "%s", path);
	*contents = (struct span){bytes, (size_t)status.st_size};
	return NULL;
}

void input_unmap(struct span *contents)
{
	if (contents->size)
		munmap((void *)contents->bytes, contents->size);
	*contents = (struct span){0};
}

struct error *input_read(const char *path, size_t limit, char **text, size_t *size)
{
	AUTO_CLOSE int descriptor = -1;
	TRY(input_open(path, &descriptor));
	return input_read_to_end(descriptor, path, limit, text, size);
}

struct error *input_read_to_end(int descriptor, const char *path, size_t limit, char **text, size_t *size)
{
	AUTO_VEC VEC(char) bytes = {0};
	for (ssize_t got = 1; got > 0; bytes.count += (size_t)got) {
		if (bytes.count > limit)
			return error_new("%s: is larger than the limit of %zu bytes", path, limit);
		VEC_RESERVE(&bytes, READ_SIZE);
		got = TEMP_FAILURE_RETRY(read(descriptor, bytes.items + bytes.count, READ_SIZE));
		if (got < 0)
			return error_system(errno, "%s", path);
	}
	files_seen_note_contents(path, (struct span){(const uint8_t *)bytes.items, bytes.count});
	if (size)
		*size = bytes.count;
	VEC_PUSH(&bytes, '\0');
	*text = bytes.items;
	bytes.items = NULL;
	return NULL;
}

uint64_t file_changed_at(const char *path)
{
	struct stat status;
	files_seen_note(path);
	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
		return 0;
	return nanoseconds_of(status.st_mtim);
}
