/* The one profile that every view reads: samples of any number of recordings, counted by site and joined with what
 * the analysis says of each site. Everything in it, indexes included, is the same for any number of threads. */
#pragma once
#include "isa/ir.h"
#include "process/walk.h"
#include "profile/stacks.h"
#include "typeflow/attribution.h"

/* What is not wanted is neither computed nor told apart, so a flat report decodes no instruction. */
struct profile_wants {
	bool types;        /* site->attribution; implies `instructions`. */
	bool instructions; /* Undo skid: site->charged. */
	bool commands;     /* tally->thread, where threads of one name are one, without ids. */
	bool threads;      /* Each thread apart; implies `commands`. */
	bool cpus, data_sources;
	bool stacks;
	bool owners;       /* site->owner and site->own_place; implies `types`. */
	bool explanations; /* site->explanation; implies `types`. */
	struct stack_options stack_options;
};

struct profile_options {
	const char *const *inputs; /* "-" is standard input. */
	size_t input_count;
	const struct image_search *search;
	struct profile_wants wants;
	bool keep_skid; /* Charge imprecise samples where they landed, as perf does. */
	const struct workers *workers;
	struct notices *notices;
};

struct profile_input {
	struct recording *recording;
	struct machine *machine;
	uint32_t *events; /* For each of the recording's events, its index in profile->events. */
};

struct sample_counts {
	uint64_t samples, period, weight;
};

static inline void counts_add(struct sample_counts *sum, struct sample_counts more)
{
	sum->samples += more.samples;
	sum->period += more.period;
	sum->weight += more.weight;
}

/* Events of one name in several recordings are one. Events without samples are here too. */
struct profile_event {
	const char *name;
	const struct event *recorded; /* The first of that name. */
	struct sample_counts total;
	uint64_t precise_samples; /* The rest are charged to the instruction that ran last, unless `keep_skid`. */
	uint64_t lost;
	bool period_is_nanoseconds;
};

/* A thread under one name: after an exec or a rename it is another. */
struct profile_thread {
	uint32_t pid, tid; /* Or NO_TASK. */
	const char *comm;  /* Never NULL: ":TID" where it is not known, "swapper" for the idle task. */
};

/* Code that has a line in the program's own source, which own_source_frame() gives. */
struct own_place {
	struct image *image; /* NULL where none is known. */
	link_addr address;
};

/* A sampled address with one answer. An address has several sites where the sampled flags choose among the
 * instructions before it, or sampled registers among an array's elements. */
struct site {
	struct image *image;         /* NULL where nothing was mapped. */
	const struct symbol *symbol; /* Of `address`, or NULL. */
	/* As sampled. Where `is_linked` is false it is the offset in the file, or without an image the runtime address.
	 */
	link_addr address;
	/* The instruction that the samples are charged to; `address` unless skid was undone. It may lie in another
	 * part of the function, such as .cold. */
	link_addr charged;
	bool is_linked, is_kernel, is_precise;
	/* Never NULL where types are wanted, and else NULL. */
	const struct attribution *attribution;
	/* The same answer with the indexes that vary left out, "items[]": what to group by to rank fields. */
	const struct attribution *folded;
	const char *explanation; /* Lines, as function_types_explain() gives them; or NULL. */
	/* The charged instruction's first access, and the sampled registers that still give its address; or NULL. */
	const struct ir_access *access;
	uint32_t intact_registers;
	const char *owner; /* Where the pointer came from: "Db.by_id", "main::rows"; or NULL. */
	struct own_place
		own_place; /* Of an access: its instruction, or else the nearest sampled call that is own code. */
	const struct open_questions *open; /* What a sample's callers may answer, or NULL. */
};

enum { NO_THREAD = UINT32_MAX, NO_SITE = UINT32_MAX };

/* The samples that agree in all that was wanted. */
struct tally {
	uint32_t event, site;
	uint32_t thread;      /* Or NO_THREAD. */
	uint32_t cpu;         /* Or NO_CPU. */
	uint32_t stack;       /* In profile->stacks.list, or NO_STACK. */
	uint64_t data_source; /* union perf_mem_data_src, or 0. See perfdata/data_source.h. */
	struct sample_counts counts;
};

struct profile {
	struct profile_wants wants; /* With what is implied. `stacks` is false where no sample has one. */
	bool keep_skid;
	VEC(struct profile_input) inputs;
	VEC(struct profile_event) events;   /* In the order of the recordings. */
	VEC(struct profile_thread) threads; /* By pid, tid and name. */
	VEC(struct site) sites;             /* By image and address. */
	VEC(struct tally) tallies;          /* By event, site, thread, cpu, stack and data source. */
	struct stacks stacks;
	struct image_set *images;
	struct typeflow *typeflow; /* NULL unless types are wanted. */
	uint32_t cache_line_size;  /* 64 unless a recording says otherwise. */
	struct site_index *index;
	struct notices *notices;
};

#define AUTO_PROFILE CLEANUP(profile_free_pointee)

/* A recording without samples gives an empty profile. */
MUST_CHECK struct error *profile_load(const struct profile_options *options, struct profile **profile);
void profile_free(struct profile *profile);

static inline void profile_free_pointee(struct profile **profile)
{
	profile_free(*profile);
}

/* For views that walk the samples again, with machine_walk() on an input's machine. Both are thread-safe.
 * The site is NULL only where the file has been overwritten since. */
const struct site *profile_site_of(const struct profile *profile, const struct located_sample *located);
/* The address that the site's instruction accessed: as sampled, or computed from the sampled registers. */
bool site_data_address(const struct site *site, const struct located_sample *located, runtime_addr *address);
