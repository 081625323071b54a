#include "base/own_files.h"

#include "base/input_file.h"

#include <unistd.h>

#define STARTS_WITH(span, magic)                                                                                       \
	((span).size >= sizeof(magic) - 1 && memcmp((span).bytes, magic, sizeof(magic) - 1) == 0)

enum file_kind file_kind_of_bytes(struct span start)
{
	if (STARTS_WITH(start, PERF_FILE_MAGIC))
		return FILE_RECORDING;
	return STARTS_WITH(start, SAVED_PROFILE_MAGIC) ? FILE_SAVED_PROFILE : FILE_OTHER;
}

enum file_kind file_kind_of(const char *path)
{
	uint8_t start[sizeof(SAVED_PROFILE_MAGIC)];
	AUTO_CLOSE int descriptor = -1;
	error_free(input_open(path, &descriptor));
	ssize_t size = descriptor < 0 ? 0 : read(descriptor, start, sizeof(start));
	return file_kind_of_bytes((struct span){start, size > 0 ? (size_t)size : 0});
}
