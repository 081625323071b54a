/* The way in for samples: counts those of recordings by site, and analyses each site in its live binary. Freezing then
 * copies the result into a profile, which needs none of this any more. Only what shows single samples or code goes on
 * using it. Everything here, indexes included, is the same for any number of threads. */
#pragma once
#include "base/input_list.h"
#include "base/table.h"
#include "isa/ir.h"
#include "process/sample_filter.h"
#include "process/walk.h"
#include "profile/profile.h"

struct ingest_options {
	const struct image_search *search;
	struct profile_wants wants;
	struct sample_filter filter; /* Other samples are not counted. */
	bool keep_skid;              /* Charge imprecise samples where they landed, as perf does. */
	const struct workers *workers;
	struct notices *notices;
};

struct ingest_input {
	/* Unless it is resident, these two are NULL outside ingest_input_enter() and ingest_input_leave(). */
	struct recording *recording;
	struct machine *machine;
	bool is_resident; /* One with the heap always is. */
	const char *path;
	uint64_t written_at, event_count; /* To know it again. */
	uint32_t order;                   /* See struct profile_input. */
	uint32_t *events;                 /* For each of the recording's events, its index in ingest->events. */
	uint64_t cut_stack_size;
};

struct ingest_event {
	struct profile_event row;
	uint64_t sample_type; /* Of the first of that name. */
	uint64_t samples;
};

struct event_key {
	uint32_t name, occurrence;
};

struct mapped_image {
	struct image *image;
	uint32_t position; /* Its earliest among one recording's mappings. */
};

/* Code that has a line in the program's own source, which own_source_frame() gives. */
struct own_place {
	struct image *image; /* NULL where none is known. */
	link_addr address;
};

/* A struct site, while its binary is at hand. */
struct live_site {
	struct image *image;         /* NULL where nothing was mapped. */
	const struct symbol *symbol; /* Of `address`, or NULL. */
	/* As sampled. Where `is_linked` is false it is the offset in the file, or without an image the runtime address.
	 */
	link_addr address;
	link_addr charged; /* `address` unless skid was undone. */
	bool is_linked, is_kernel, is_precise;
	/* Never NULL where types are wanted, and else NULL. */
	const struct attribution *attribution, *folded;
	const char *explanation; /* Lines, as function_types_explain() gives them; or NULL. */
	/* The charged instruction's first access, and the sampled registers that still give its address; or NULL. */
	const struct ir_access *access;
	uint32_t intact_registers;
	bool has_copy_of_base; /* The access has overwritten its base register, but another still has that. */
	uint8_t copy_of_base;
	uint8_t goroutine_register; /* As its function's convention has it. */
	const char *owner;
	struct own_place
		own_place; /* Of an access: its instruction, or else the nearest sampled call that is own code. */
	const struct open_questions *open; /* What a sample's callers may answer, or NULL. */
};

enum { NO_SITE = NO_ID };

struct live_location {
	struct location_key {
		struct image *image;
		link_addr address;
		uint32_t is_linked, is_kernel;
	} key;
	bool wants_line, wants_frames;
};

/* Its `global` is still to be found. */
struct live_logged_sample {
	struct logged_sample row;
	link_addr link_address; /* Of the data, where it lies in the site's image. */
};

struct ingest {
	struct profile_wants wants; /* With what is implied. `stacks` is false where no sample has one. */
	struct sample_filter filter;
	bool keep_skid, drops_hosts;
	const struct workers *workers;
	VEC(struct ingest_input) inputs;
	struct profile *described;  /* A row for each input. Freezing takes it. */
	struct table mapped_images; /* Of struct mapped_image, by their first mapping. */
	bool has_stacks;            /* In some event. */
	VEC(struct ingest_event) events;
	VEC(struct profile_thread) threads;
	VEC(struct live_site) sites; /* By image and address. */
	VEC(struct tally) tallies;   /* In no order, and with repeats. */
	struct table locations;      /* Of struct live_location. */
	VEC(struct caller_stack) stacks;
	VEC(struct live_logged_sample) log;
	uint8_t log_thinning;
	struct image_set *images;
	struct typeflow *typeflow; /* NULL unless types are wanted. */
	struct site_index *index;
	struct ingest_heap *heap; /* NULL unless types are wanted, and a recording has the heap. */
	/* Its own, so that a profile can keep what concerns it. The user's get them at freezing and at the end. */
	struct notices *notices, *user_notices;
	struct interner event_names;
	struct table event_keys;
	struct arena arena;
};

#define AUTO_INGEST CLEANUP(ingest_free_pointee)

NEVER_NULL struct ingest *ingest_new(const struct ingest_options *options);
void ingest_free(struct ingest *ingest);

#define SWAP(a, b)                                                                                                     \
	({                                                                                                             \
		__typeof__(a) swapped = (a);                                                                           \
		(a) = (b);                                                                                             \
		(b) = swapped;                                                                                         \
	})

/* Before anything is opened: takes over all that `earlier` has learnt of binaries and their code, and frees it. */
void ingest_take_knowledge(struct ingest *ingest, struct ingest *earlier);

static inline void ingest_free_pointee(struct ingest **ingest)
{
	ingest_free(*ingest);
}

/* A file, a directory, or for "-" whatever feeds standard input, such as a recorder. `path` must outlive the ingest. */
MUST_CHECK struct error *ingest_open(struct ingest *ingest, const char *path, uint32_t order,
                                     struct input_skips *skips);
/* Around each use of an input's recording or machine. False, with a warning, where its file is no longer the same. */
MUST_CHECK bool ingest_input_enter(struct ingest *ingest, struct ingest_input *input);
void ingest_input_leave(struct ingest_input *input);
/* Before counting: it then leaves out at once what profile_compact() would drop. */
void ingest_drop_detail(struct ingest *ingest);
/* Once every input is open. */
MUST_CHECK struct error *ingest_count(struct ingest *ingest);

/* For what walks the samples again, with machine_walk() on an input's machine. Both are thread-safe.
 * The site is NULL only for a sample that was not counted. */
const struct live_site *ingest_site_of(const struct ingest *ingest, const struct located_sample *located);
/* The address that the site's instruction accessed: as sampled, or computed from the sampled registers. */
bool site_data_address(const struct live_site *site, const struct located_sample *located, runtime_addr *address);
/* As struct logged_sample has it. */
uint32_t site_goroutine(const struct live_site *site, const struct located_sample *located);

static inline struct live_location *ingest_location(struct ingest *ingest, struct location_key key)
{
	return table_add(&ingest->locations, &key, NULL);
}
