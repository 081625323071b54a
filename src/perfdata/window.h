/* A recording can be larger than the address space that a process is allowed, so only the part in use is mapped. */
#pragma once
#include "base/cursor.h"
#include "base/error.h"

#include <sys/param.h>

/* Bytes of an open file. */
struct file_part {
	int descriptor;
	uint64_t offset, size;
};

/* As much of it as `part` has. */
static inline struct file_part file_part_slice(struct file_part part, uint64_t offset, uint64_t size)
{
	offset = MIN(offset, part.size);
	return (struct file_part){part.descriptor, part.offset + offset, MIN(size, part.size - offset)};
}

struct window {
	struct span bytes;
	struct span mapping; /* From the start of their first page. */
};

#define AUTO_WINDOW CLEANUP(window_close)

/* Closes what the window showed before. `name` is for the message. */
MUST_CHECK struct error *window_open(struct window *window, struct file_part part, const char *name);
/* The same for a file that has been mapped before, so that only memory can be lacking. */
struct span window_move(struct window *window, struct file_part part);
void window_close(struct window *window);
