/* Who calls a function directly. The first question scans the image's code for call instructions. */
#pragma once
#include "image/image.h"

struct call_site {
	link_addr from;
};

struct call_sites {
	const struct call_site *items;
	size_t count;
};

/* Tail calls too, by rising address. On x86-64 the scan does not decode, so a site may, rarely, be the middle of
 * another instruction. */
struct call_sites image_callers(struct image *image, const struct symbol *function);

/* What a call to `symbol` enters: for the PLT stub of a function that the image itself defines, that function. */
const struct symbol *image_called_function(struct image *image, const struct symbol *symbol);
