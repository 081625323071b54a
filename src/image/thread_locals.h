/* Thread-local variables by their symbols. Compilers for arm64 give these no location in DWARF. Thread-safe. */
#pragma once
#include "image/image.h"

/* The one that covers this offset in the image's TLS block, or NULL. Its range holds such offsets too. */
const struct symbol *image_thread_symbol(struct image *image, uint64_t in_block);
