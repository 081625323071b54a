/* Inside layout/: tells the program's own source, which its author can change, from the system's. */
#pragma once
#include "debuginfo/lines.h"
#include "image/image.h"

/* `path` may be NULL. */
bool is_system_header(const char *path);
/* For code that was inlined from a system header, such as <atomic>, the program's line that called it. */
struct source_line own_source_line(struct image *image, link_addr address);
