/* Unwinds samples as they are counted, and keeps each distinct stack once. Addresses get their names at the end, so
 * that cost follows the number of distinct ones. */
#pragma once
#include "process/walk.h"
#include "profile/stacks.h"

struct stack_collector;

NEVER_NULL struct stack_collector *stack_collector_new(const struct stack_options *options, unsigned worker_count);
void stack_collector_free(struct stack_collector *collector);

/* A number for the sample's stack that holds for its worker alone. */
uint32_t stack_collect(struct stack_collector *collector, const struct located_sample *located);
void stack_collector_finish(struct stack_collector *collector, const struct workers *workers, struct stacks *stacks);
/* After finishing: the index in stacks->list for a worker's number. */
uint32_t stack_collector_final(const struct stack_collector *collector, unsigned worker, uint32_t number);
