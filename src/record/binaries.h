/* The binaries that the recorded processes map. Each is opened as soon as it is seen, since it may be deleted or live
 * in another mount namespace, and is cached at the end if a process that mapped it was sampled. */
#pragma once
#include "perfdata/writer.h"

struct binaries;

/* `cache_folder` may be NULL. */
NEVER_NULL struct binaries *binaries_new(const char *cache_folder, struct notices *notices);
void binaries_free(struct binaries *binaries);
/* Returns the build id of what a mapping maps, or NULL. It lasts until the next call. */
const struct build_id *binaries_note_mapping(struct binaries *binaries, const struct change *mapping);
/* NO_TASK stands for the kernel. */
void binaries_note_sampled(struct binaries *binaries, uint32_t pid);
/* Fills the writer's table of build ids, and the cache. */
void binaries_finish(struct binaries *binaries, struct writer *writer);
