/* Tells the program's own code and types, which its author can change, from those of the system and the language. */
#pragma once
#include "debuginfo/lines.h"
#include "image/image.h"
#include "types/type.h"

/* `path` may be NULL. */
bool is_system_header(const char *path);
/* The C library, a language's runtime, or an allocator. */
bool image_is_runtime(const struct image *image);
/* The same by a binary's name. */
bool is_runtime_name(const char *name);
/* For the qualified name of a type or a global. */
bool is_library_name(const char *name);
/* By its name and its file alone. */
bool is_library_record(const struct type *record);
/* For a resolved record that `image` describes. */
bool is_own_record(const struct image *image, const struct type *record);

/* The innermost of the frames at `address`, inlined ones too, that is the program's own. False where none is. */
bool own_source_frame(struct image *image, link_addr address, struct source_frame *frame);
/* For code that was inlined from a system header, such as <atomic>, the program's line that called it. */
struct source_line own_source_line(struct image *image, link_addr address);
