/* Writes each mapping as it should be read later, and keeps what names its code: binaries, and the files of JIT
 * compilers. */
#pragma once
#include "perfdata/writer.h"

struct mappings;

/* `cache_folder` may be NULL. */
NEVER_NULL struct mappings *mappings_new(const char *cache_folder, struct notices *notices, struct writer *writer,
                                         struct record_source tracker);
void mappings_free(struct mappings *mappings);
void mappings_add(struct mappings *mappings, const struct change *mapping);
/* For one of time 0 that was not read from /proc, but kept from an earlier file. */
void mappings_restate(struct mappings *mappings, const struct change *mapping);
/* NO_TASK stands for the kernel. */
void mappings_note_sampled(struct mappings *mappings, uint32_t pid);
/* After the buffers have been read, up to a record of `latest_time`. */
void mappings_end_round(struct mappings *mappings, uint64_t latest_time);
void mappings_finish(struct mappings *mappings);
