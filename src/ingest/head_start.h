/* Analyses the sampled functions of a recording that is still being written, so that loading it has less to do. */
#pragma once
#include "ingest/ingest.h"

struct head_start;

#define AUTO_HEAD_START CLEANUP(head_start_free_pointee)

/* Starts one thread. The options must want of the analysis what loading will, and `path` must outlive it. */
NEVER_NULL struct head_start *head_start_new(const char *path, const struct ingest_options *options);
/* Waits for the round in progress, and gives all that is known to an ingest that has opened nothing yet. */
void head_start_hand_over(struct head_start *start, struct ingest *ingest);
void head_start_free(struct head_start *start);

static inline void head_start_free_pointee(struct head_start **start)
{
	head_start_free(*start);
}
