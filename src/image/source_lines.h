/* From an address to source lines and inlined frames: by DWARF, or without that by the table of Go's runtime. */
#pragma once
#include "debuginfo/lines.h"
#include "image/image.h"

bool image_has_lines(struct image *image);
struct source_line image_line_at(struct image *image, link_addr address);
/* As debuginfo_frames_at(). */
size_t image_frames_at(struct image *image, link_addr address, struct source_frame *frames, size_t limit);
