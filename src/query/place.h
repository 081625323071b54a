/* The code that samples are shown under: where they were taken, or one of the callers of that. */
#pragma once
#include "profile/profile.h"

struct place {
	const struct profile *profile;
	const struct tally *tally; /* The thread, CPU, time, data source and field are always the samples' own. */
	const struct code_location *location;
	const char *inlined_name; /* NULL unless it is an inlined frame. */
	struct source_line line;  /* Has a file only where lines were wanted. */
};

static inline struct place place_at(const struct profile *profile, const struct tally *tally, uint32_t location)
{
	const struct code_location *found = &profile->locations.items[location];
	return (struct place){profile, tally, found, NULL, found->line};
}

/* NULL where nothing was mapped. */
static inline const struct binary *place_binary(const struct place *place)
{
	return profile_binary(place->profile, place->location->binary);
}

/* Around the address, so the host of an inlined function; or NULL. */
static inline const struct function *place_function(const struct place *place)
{
	return profile_function(place->profile, place->location->function);
}

static inline const struct attribution *place_attribution(const struct place *place)
{
	return tally_attribution(place->profile, place->tally);
}

static inline const struct profile_thread *place_thread(const struct place *place)
{
	return &place->profile->threads.items[place->tally->thread];
}

/* Demangled, and NULL where there is no symbol. */
static inline const char *place_function_name(const struct place *place)
{
	return place->inlined_name ? place->inlined_name : place_function(place) ? place_function(place)->label : NULL;
}

static inline const char *place_binary_name(const struct place *place)
{
	return place_binary(place) ? place_binary(place)->name : "[unknown]";
}

/* From the start of its function; 0 without one. */
static inline uint64_t place_offset(const struct place *place)
{
	return place_function(place) ? place->location->address.value - place_function(place)->start.value : 0;
}
