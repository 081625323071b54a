#include "image/source_lines.h"

#include "image/go_code.h"

bool image_has_lines(struct image *image)
{
	/* Without a debug file there may still be BTF, which is slow to open and knows no lines. */
	return image_go_table(image) || (image_debug_file(image) && image_debuginfo(image));
}

struct source_line image_line_at(struct image *image, link_addr address)
{
	struct debuginfo *debuginfo = image_debuginfo(image);
	if (debuginfo)
		return debuginfo_line_at(debuginfo, address);
	const struct go_table *table = image_go_table(image);
	struct go_frame frames[2]; /* The innermost, and the real function. */
	if (!table || !go_frames_at(table, address, frames, COUNT_OF(frames)))
		return (struct source_line){0};
	return (struct source_line){frames[0].file, frames[0].line};
}

size_t image_frames_at(struct image *image, link_addr address, struct source_frame *frames, size_t limit)
{
	/* Go's own table comes first here, since its DWARF leaves out where an inlined function starts. */
	const struct go_table *table = image_go_table(image);
	AUTO_FREE struct go_frame *found = table ? memory_zeroed(limit, sizeof(*found)) : NULL;
	size_t count = table ? go_frames_at(table, address, found, limit) : 0;
	for (size_t i = 0; i < count; i++)
		frames[i] =
			(struct source_frame){found[i].name, NULL, found[i].first_line, {found[i].file, found[i].line}};
	struct debuginfo *debuginfo = count ? NULL : image_debuginfo(image);
	return debuginfo ? debuginfo_frames_at(debuginfo, address, frames, limit) : count;
}
