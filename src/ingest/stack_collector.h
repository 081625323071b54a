/* Unwinds samples as they are counted, and keeps each distinct run of callers once. Addresses get their names when
 * they are frozen, so that cost follows the number of distinct ones. */
#pragma once
#include "ingest/ingest.h"

struct stack_collector;

NEVER_NULL struct stack_collector *stack_collector_new(const struct stack_options *options, unsigned worker_count);
void stack_collector_free(struct stack_collector *collector);

/* A number for the sample's callers that holds for its worker alone, or NO_ID where none were recorded. */
uint32_t stack_collect(struct stack_collector *collector, const struct located_sample *located);
/* The largest copy of a stack that was cut, since the last call. */
uint64_t stack_collector_take_cut_size(struct stack_collector *collector);
/* Adds a worker's stacks to ingest->stacks, and returns the index of its number 0. */
uint32_t stack_collector_finish(struct stack_collector *collector, unsigned worker, struct ingest *ingest);
