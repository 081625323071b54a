/* Adds up alike samples straight from their records, so that each kind is parsed, located and counted only once. */
#pragma once
#include "perfdata/source.h"

/* One worker's sums. */
struct folder;

NEVER_NULL struct folder *folder_new(const struct recording *recording, struct change_order changes,
                                     sample_visitor *visit, void *context, unsigned worker);
/* Moves the cursor past all the next records that are samples which it can fold. `position` is the cursor's start's. */
void folder_take(struct folder *folder, struct cursor *records, uint64_t position);
/* Visits what it still holds, and frees it. */
void folder_finish(struct folder *folder);
