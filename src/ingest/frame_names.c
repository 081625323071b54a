#include "ingest/frame_names.h"

#include "elf/demangle.h"
#include "image/source_lines.h"

static const char *inlined_name(const struct source_frame *frame, struct arena *arena)
{
	AUTO_FREE char *demangled = frame->linkage_name ? demangle(frame->linkage_name) : NULL;
	if (demangled)
		return arena_string(arena, demangled);
	return frame->name ? frame->name : frame->linkage_name ? frame->linkage_name : "??";
}

struct named_frames frames_name(struct image *image, link_addr address, const struct stack_options *options,
                                struct arena *arena)
{
	bool has_lines = image && (options->inlines || options->lines) && image_has_lines(image);
	struct source_frame found[INLINED_FRAMES_LIMIT];
	size_t count = has_lines && options->inlines ? image_frames_at(image, address, found, COUNT_OF(found)) : 0;
	if (!count)
		found[count++] = (struct source_frame){.at = has_lines && options->lines ? image_line_at(image, address)
		                                                                         : (struct source_line){0}};

	struct named_frame *frames = ARENA_NEW(arena, struct named_frame, count);
	for (size_t i = 0; i + 1 < count; i++)
		frames[i] = (struct named_frame){inlined_name(&found[i], arena), found[i].at, found[i].declared_line};
	const struct symbol *symbol = image ? image_function_symbol(image, address) : NULL;
	frames[count - 1] = (struct named_frame){symbol ? image_symbol_label(image, symbol) : NULL, found[count - 1].at,
	                                         found[count - 1].declared_line};
	return (struct named_frames){frames, count, symbol};
}
