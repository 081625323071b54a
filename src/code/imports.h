/* What a call through the PLT or the GOT may enter. Thread-safe. */
#pragma once
#include "image/image.h"

/* glibc has 16 versions of memmove. */
enum { DEFINITION_LIMIT = 24 };

struct definitions {
	link_addr items[DEFINITION_LIMIT];
	size_t count;
};

/* Where the image's function of this name starts. For an IFUNC, it is each version that the resolver may choose.
 * The name may be a stub's for an IFUNC that has none, "*ABS*+0x9f10". */
struct definitions image_definitions(struct image *image, const char *name);
/* Whether the image has the address of an import put in its data, and so may call it through a pointer. */
bool image_takes_address_of(struct image *image, const char *name);
