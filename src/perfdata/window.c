#include "perfdata/window.h"

#include "base/input_file.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

struct error *window_open(struct window *window, struct file_part part, const char *name)
{
	window_close(window);
	if (!part.size)
		return NULL;
	size_t lead = part.offset % (size_t)getpagesize();
	const uint8_t *start =
		mmap(NULL, lead + part.size, PROT_READ, MAP_PRIVATE, part.descriptor, (off_t)(part.offset - lead));
	if (start == MAP_FAILED)
		return error_system(errno, "%s", name);
	*window = (struct window){{start + lead, part.size}, {start, lead + part.size}};
	return NULL;
}

struct span window_move(struct window *window, struct file_part part)
{
	if (window_open(window, part, ""))
		memory_exhausted();
	return window->bytes;
}

void window_close(struct window *window)
{
	input_unmap(&window->mapping);
	window->bytes = (struct span){0};
}
