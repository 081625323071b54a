/* What a call through the PLT or the GOT may enter. Thread-safe. */
#pragma once
#include "base/vec.h"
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

struct imported_address {
	const char *name;
	link_addr word; /* Where the loader puts it. */
};

typedef VEC(struct imported_address) imported_address_list;
typedef VEC(link_addr) jump_list;

/* The imports whose address the image has for more than a stub. The caller frees both lists. */
imported_address_list image_imported_addresses(struct image *image);
/* The jumps through a word of the GOT, as code without stubs makes them on x86-64. It does not decode, so one may,
 * rarely, be the middle of another instruction. */
jump_list image_jumps_through(struct image *image, link_addr word);
