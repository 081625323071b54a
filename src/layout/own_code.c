#include "layout/own_code.h"

#include "base/memory.h"

#include <string.h>

enum { INLINED_FRAME_LIMIT = 32 };

bool is_system_header(const char *path)
{
	static const char *const marks[] = {
		"/usr/include/", "/usr/local/include/", "/lib/gcc/", "/include/c++/", "/uapi/", "/rustc/"};
	for (size_t i = 0; path && i < COUNT_OF(marks); i++)
		if (strstr(path, marks[i]))
			return true;
	return false;
}

struct source_line own_source_line(struct image *image, link_addr address)
{
	struct debuginfo *debuginfo = image_debuginfo(image);
	struct source_line line = debuginfo ? debuginfo_line_at(debuginfo, address) : (struct source_line){0};
	struct source_frame frames[INLINED_FRAME_LIMIT];
	size_t count =
		is_system_header(line.file) ? debuginfo_frames_at(debuginfo, address, frames, COUNT_OF(frames)) : 0;
	for (size_t i = 0; i < count; i++)
		if (frames[i].at.file && !is_system_header(frames[i].at.file))
			return frames[i].at;
	return line;
}
