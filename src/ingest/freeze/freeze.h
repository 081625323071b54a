/* Copies what was learnt of live binaries into a profile's rows. */
#pragma once
#include "ingest/ingest.h"

/* Into an empty profile, which is then still to be finished. It takes the tallies and the log away. */
void ingest_freeze(struct ingest *ingest, struct profile *profile);
/* Adds only the description of a recording. */
uint32_t freeze_input(struct profile *profile, const struct ingest_input *input);
/* The image that one of the profile's binaries was frozen from. */
struct image *ingest_image_of(const struct ingest *ingest, const struct binary *binary);
