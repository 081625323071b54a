/* Reading files whose paths may come from a recording. */
#pragma once
#include "base/cursor.h"
#include "base/error.h"

#define AUTO_CLOSE CLEANUP(close_descriptor)
#define AUTO_UNMAP CLEANUP(input_unmap)

/* Opens a regular file for reading. Anything else, such as a FIFO or a device, is refused without being opened. */
MUST_CHECK struct error *input_open(const char *path, int *descriptor);
/* Maps a regular file, read-only. */
MUST_CHECK struct error *input_map(const char *path, struct span *contents);
void input_unmap(struct span *contents);
/* Reads a regular file to its end, for /proc and /sys too. The caller frees `*text`, which ends with a NUL.
 * `size` may be NULL. */
MUST_CHECK struct error *input_read(const char *path, size_t limit, char **text, size_t *size);
/* The same for an open file of any kind. */
MUST_CHECK struct error *input_read_to_end(int descriptor, const char *path, size_t limit, char **text, size_t *size);
/* Ignores a negative descriptor. */
void close_descriptor(const int *descriptor);

/* When a regular file was last written, in nanoseconds since the epoch; or 0. */
uint64_t file_changed_at(const char *path);
