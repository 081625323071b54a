/* The binaries that a report of a recording may open: those with samples, and the others that a sampled process had
 * mapped, for callers, branches and types. It opens none. */
#pragma once
#include "base/table.h"
#include "process/machine.h"

struct needed_image {
	struct image *image;
	uint64_t samples;
};

/* A table of struct needed_image, in the order of their first mappings, for the caller to free. */
struct table needed_images(const struct machine *machine, const struct workers *workers);
