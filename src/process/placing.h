/* Gives each mapping its image, with all that the recording says about which file it was. */
#pragma once
#include "base/intern.h"
#include "process/jit_history.h"

struct placer {
	const struct recording *recording;
	struct image_set *images;
	struct arena arena;
	struct jit_history jits;
	struct table paths, files;
	struct interner fingerprinted_paths;
	VEC(struct file_version *) versions; /* A list for each of those. */
	VEC(struct unplaced_mapping) unplaced;
	const struct build_id *kernel_build_id;
	uint64_t ended_at, end_time; /* By the wall clock, at the latest; and by the recording's. */
	bool is_from_this_host;
};

void placer_init(struct placer *placer, const struct recording *recording, struct image_set *images);
void placer_free(struct placer *placer);
void place_kernel_mapping(struct placer *placer, const struct change *change, struct mapping *mapping);
/* A loader maps a file's data before its code, which tells the layout; so these wait for placer_finish(). `index` is
 * the mapping's, and `origin` the same for a process and those that it forks. */
void place_later(struct placer *placer, const struct change *change, size_t index, uint32_t origin);
void placer_finish(struct placer *placer, struct mapping *mappings);

bool is_kernel_proper(const struct change *change);
