/* Branch samples without branch hardware: takes the CPU from a running thread for a moment, and emulates the next few
 * hundred branches that it will take. A thread on each CPU does that; these functions are for one other thread. */
#pragma once
#include "perfdata/sample.h"
#include "record/events/counters.h"

struct bursts;

/* `timer` is the plan's first event. Free them after a failure too. */
MUST_CHECK struct error *bursts_new(const struct sampling *sampling, const struct chosen_event *timer,
                                    const struct counter_target *target, struct bursts **bursts);
void bursts_free(struct bursts *bursts);
/* Turns the timer's attributes into those of the event that the bursts are written as. */
void bursts_describe_event(struct perf_event_attr *attr);
/* For a target that does not start at its exec, and for a duty cycle. */
void bursts_enable(struct bursts *bursts, bool enabled);

/* A sample's address and registers are from before its branches. One of a thread that got no burst has none. */
typedef void burst_visitor(void *context, const struct sample *sample);
/* Visits the bursts that have finished. Returns when the oldest of the others began, or UINT64_MAX. */
uint64_t bursts_collect(struct bursts *bursts, burst_visitor *visit, void *context);
/* Finishes the bursts in progress, and takes no more. */
void bursts_stop(struct bursts *bursts);
/* After that. */
void bursts_summarize(const struct bursts *bursts, struct notices *notices, struct record_summary *summary);
