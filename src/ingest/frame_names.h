/* The frames that one address stands for. Thread-safe, given an arena of the thread's own. */
#pragma once
#include "base/arena.h"
#include "debuginfo/lines.h"
#include "image/image.h"
#include "profile/wants.h"

struct named_frame {
	const char *name; /* Demangled; NULL where there is no symbol. */
	struct source_line line;
	uint32_t first_line; /* Of the function, or 0. */
};

/* Inlined functions, innermost first, then the real one. */
struct named_frames {
	const struct named_frame *items;
	size_t count;
	const struct symbol *symbol; /* Or NULL. */
};

/* `image` is NULL where the address is not a link-time one. */
struct named_frames frames_name(struct image *image, link_addr address, const struct stack_options *options,
                                struct arena *arena);
