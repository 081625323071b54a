#include "perfdata/spool.h"

#include "base/path.h"
#include "perfdata/format.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { COPY_SIZE = 1 << 18 };

static struct error *take_whole(int descriptor, const char *name, struct file_part *contents)
{
	struct stat status;
	int own = fstat(descriptor, &status) == 0 ? fcntl(descriptor, F_DUPFD_CLOEXEC, 0) : -1;
	if (own < 0)
		return error_system(errno, "%s", name);
	*contents = (struct file_part){own, 0, (uint64_t)status.st_size};
	return NULL;
}

struct error *spool_open_regular(const char *path, struct file_part *contents)
{
	AUTO_CLOSE int descriptor = -1;
	TRY(input_open(path, &descriptor));
	return take_whole(descriptor, path, contents);
}

static struct error *spool_error(int errnum, const char *name, const char *folder)
{
	return error_cure(error_system(errnum, "%s: cannot copy it to a temporary file in %s", name, folder),
	                  "set TMPDIR to a folder with room for the recording");
}

static bool write_all(int descriptor, const char *bytes, size_t size)
{
	for (ssize_t written; size; bytes += written, size -= (size_t)written) {
		written = TEMP_FAILURE_RETRY(write(descriptor, bytes, size));
		if (written < 0)
			return false;
	}
	return true;
}

static struct error *spool(int input, const char *name, struct file_part *contents)
{
	const char *folder = temporary_folder();
	AUTO_FREE char *path = string_format("%s/hotfield-XXXXXX", folder);
	AUTO_CLOSE int copy = mkostemp(path, O_CLOEXEC);
	if (copy < 0 || unlink(path) != 0)
		return spool_error(errno, name, folder);
	AUTO_FREE char *buffer = memory_resize(NULL, COPY_SIZE, 1);
	size_t size = 0;
	for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(input, buffer, COPY_SIZE)));) {
		if (got < 0)
			return error_system(errno, "%s", name);
		if (!write_all(copy, buffer, (size_t)got))
			return spool_error(errno, name, folder);
		size += (size_t)got;
		/* Something that is no recording may never end; its start is enough for the caller to refuse it. */
		if (size == (size_t)got && size >= PIPE_HEADER_SIZE &&
		    memcmp(buffer, PERF_FILE_MAGIC, strlen(PERF_FILE_MAGIC)) != 0)
			break;
	}
	return take_whole(copy, name, contents);
}

struct error *spool_open(const char *path, const char *name, struct file_part *contents)
{
	struct stat status;
	if (strcmp(path, "-") == 0) {
		if (fstat(STDIN_FILENO, &status) != 0)
			return error_system(errno, "%s", name);
		if (isatty(STDIN_FILENO))
			return error_cure(error_new("%s: is a terminal", name),
			                  "pipe a recording into it, or name a file");
		if (S_ISREG(status.st_mode) && lseek(STDIN_FILENO, 0, SEEK_CUR) == 0)
			return take_whole(STDIN_FILENO, name, contents);
		return spool(STDIN_FILENO, name, contents);
	}
	if (stat(path, &status) != 0 || !S_ISFIFO(status.st_mode))
		return spool_open_regular(path, contents);
	AUTO_CLOSE int input = open(path, O_RDONLY | O_CLOEXEC);
	return input < 0 ? error_system(errno, "%s", name) : spool(input, name, contents);
}
