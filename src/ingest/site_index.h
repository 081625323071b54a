/* From samples to sites, for the files of this folder.
 *
 * A *spot* is all that a sample says of its instruction: where it is, and the flags that tell which one ran before.
 * Each spot is resolved once, to a *general* site. A sample's registers or data address may then refine that to one
 * element of an array, or to one global; and its callers may say what a pointer that was passed in points to. */
#pragma once
#include "base/table.h"
#include "code/skid.h"
#include "ingest/ingest.h"
#include "unwind/unwind.h"

/* Above the sampled flags, in a spot's state. */
enum {
	SPOT_HAS_FLAGS = 1 << 20,
	SPOT_IS_PRECISE = 1 << 21,
	SPOT_IS_KERNEL = 1 << 22,
	SPOT_IS_KERNEL_TIMER = 1 << 23,
	SPOT_HAS_CALLERS = 1 << 24, /* Its answers must not depend on whether other recordings' samples have them. */
};

struct __attribute__((packed, aligned(4))) spot {
	struct image *image;
	uint64_t offset; /* In the image; without one, the runtime address. */
	uint32_t state;
};

struct resolved_spot {
	struct spot spot;
	uint32_t entry;      /* In index->spots. */
	uint32_t image_rank; /* Images are ordered by their first mapping. */
	struct live_site site;
};

/* Either trace may be NULL. */
struct open_questions {
	const struct trace *data, *owner;
	bool lacks_own_place;
};

struct refinement {
	enum { REFINED_NOT, REFINED_TO_OFFSET, REFINED_TO_GLOBAL } kind;
	uint32_t general; /* In index->generals. */
	uint64_t value;   /* The offset in the type, or the link-time address of the data. */
	uint64_t calls;   /* From sampled_calls_note(), or 0. */
};

struct site_index {
	struct table spots; /* Of struct spot_entry. */
	VEC(struct live_site) generals;
	struct table sites;          /* Of struct site_entry. */
	VEC(struct arena) arenas;    /* One for each worker. */
	struct sampled_calls *calls; /* NULL unless types are wanted. */
	struct kept_answers *kept;   /* Or NULL. */
	const struct workers *workers;
	size_t resolved_count, finished_count; /* Of `spots` and `sites`: a live recording adds more in each round. */
};

struct spot_entry {
	struct spot spot;
	uint32_t general;
};

struct site_entry {
	struct refinement refinement;
	uint32_t site;
};

static inline struct spot spot_of(const struct ingest *ingest, const struct located_sample *located)
{
	const struct sample *sample = located->sample;
	const struct mapping *mapping = located->mapping;
	struct spot spot = {mapping ? mapping->image : NULL,
	                    mapping ? mapping_file_offset(mapping, sample->ip).value : sample->ip.value,
	                    (sample->is_precise ? SPOT_IS_PRECISE : 0) |
	                            (sample_in_kernel(sample) ? SPOT_IS_KERNEL : 0)};
	if (sample_in_kernel(sample) && event_is_timer(&sample->event->attr))
		spot.state |= SPOT_IS_KERNEL_TIMER;
	if (ingest->wants.types && event_has_callers(sample->event))
		spot.state |= SPOT_HAS_CALLERS;
	/* PEBS gives its own flags even where the other registers are from later. */
	uint64_t flags;
	if (ingest->wants.instructions && !sample->is_precise && !ingest->keep_skid &&
	    sample_flags(sample_own_registers(sample), located->recording->arch, &flags))
		spot.state |= SPOT_HAS_FLAGS | (uint32_t)(flags & skid_flags_mask(located->recording->arch));
	return spot;
}

struct site_index *site_index_new(unsigned worker_count);
void site_index_free(struct site_index *index);

void site_index_add_spot(struct site_index *index, const struct spot *spot);
/* Gives every new spot its general site. */
void site_index_resolve(struct ingest *ingest, const struct workers *workers);
uint32_t site_index_general(const struct site_index *index, const struct spot *spot);

/* Thread-safe, once the spots are resolved. */
struct refinement site_index_refine(const struct ingest *ingest, const struct spot *spot,
                                    const struct located_sample *located);
/* A number for the site that holds until site_index_finish(). */
uint32_t site_index_add_site(struct site_index *index, const struct refinement *refinement);
/* Adds the new sites to ingest->sites, in their order, and gives ingest->tallies their sites' final numbers. */
void site_index_finish(struct ingest *ingest);

/* analysis.c: fills in what decoding and the type analysis say of sites that have their symbols. */
void analyse_spots(struct ingest *ingest, struct resolved_spot *spots, size_t count, const struct workers *workers);
