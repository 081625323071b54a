#pragma once
#include "ingest/ingest.h"

/* Walks every input, and fills in the threads, sites, tallies, stacks and log. */
void count_samples(struct ingest *ingest);
