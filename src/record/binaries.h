/* The binaries that the recorded processes map. Each is opened as soon as it is seen, since it may be deleted or live
 * in another mount namespace, and is cached at the end if a process that mapped it was sampled. */
#pragma once
#include "perfdata/writer.h"

struct binaries;

/* `cache_folder` may be NULL. */
NEVER_NULL struct binaries *binaries_new(const char *cache_folder, struct notices *notices);
void binaries_free(struct binaries *binaries);
/* Adds the build id of what it maps. One that maps from an archive becomes that of the member. What it points to
 * lasts until the next call. */
void binaries_complete_mapping(struct binaries *binaries, struct change *mapping);
/* NO_TASK stands for the kernel. */
void binaries_note_sampled(struct binaries *binaries, uint32_t pid);
/* Fills the writer's table of build ids and the cache, and attaches the fingerprints of files without an id.
 * `to_wall_clock` is added to a record's time, or is 0. */
void binaries_finish(struct binaries *binaries, struct writer *writer, struct record_source source,
                     uint64_t to_wall_clock);
