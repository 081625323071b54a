/* The code that samples are shown under: where they were taken, or one of the callers of that. */
#pragma once
#include "profile/profile.h"

struct place {
	const struct tally *tally;   /* The thread, CPU, data source and field are always the samples' own. */
	struct image *image;         /* NULL where nothing was mapped. */
	const struct symbol *symbol; /* Or NULL. */
	link_addr address;
	bool is_kernel, is_linked;
	const struct stack_frame *frame; /* NULL for where the samples were taken. */
	const char *inlined_name;        /* NULL unless the frame is an inlined one. */
};

/* At the instruction that the samples are charged to. */
struct place place_of_tally(const struct profile *profile, const struct tally *tally);
struct place place_of_frame(const struct profile *profile, const struct tally *tally, const struct stack_frame *frame);

/* All text is untrusted. The function's name is demangled, and NULL where there is no symbol. */
const char *place_function_name(const struct place *place);
const char *place_image_name(const struct place *place);
struct source_line place_source_line(const struct place *place);

static inline const struct attribution *tally_attribution(const struct profile *profile, const struct tally *tally)
{
	return profile->sites.items[tally->site].attribution;
}

/* Equal for answers that share a row by type: one record in any binary, or one source of scalars. */
uint64_t attribution_type_key(const struct attribution *attribution);

/* As perf's --comms, --dsos and --symbols. An empty list lets everything pass. */
struct name_list {
	const char *const *items;
	size_t count;
};

/* A sorted copy of the array, as the filter needs it. */
struct name_list name_list_of(struct arena *arena, const char *const *names, size_t count);

struct place_filter {
	struct name_list comms, dsos, symbols;
};

/* Filtering by command needs a profile with threads. */
bool place_passes(const struct profile *profile, const struct place_filter *filter, const struct place *place);
