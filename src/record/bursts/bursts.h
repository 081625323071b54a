/* Branch samples without branch hardware: stops a running thread, emulates its next few hundred taken branches, and
 * lets it go. Each burst is taken by a short-lived thread of its own; these functions are for one other thread. */
#pragma once
#include "perfdata/sample.h"
#include "record/record.h"

struct bursts;

MUST_CHECK struct error *bursts_new(const struct sampling *sampling, struct bursts **bursts);
void bursts_free(struct bursts *bursts);
/* Turns the timer's attributes into those of the event that the bursts are written as. */
void bursts_describe_event(struct perf_event_attr *attr);

/* The timer has found this thread running its own code. */
void bursts_tick(struct bursts *bursts, pid_t pid, pid_t tid, uint32_t cpu);
/* A sample's address and registers are where the thread was stopped, before its branches. */
typedef void burst_visitor(void *context, const struct sample *sample);
/* Visits the bursts that have finished. Returns when the oldest of the others began, or UINT64_MAX. */
uint64_t bursts_collect(struct bursts *bursts, burst_visitor *visit, void *context);
/* Waits for the bursts in progress. */
void bursts_stop(struct bursts *bursts);
/* Whether the recorder has been allowed to stop no thread at all. */
bool bursts_are_impossible(const struct bursts *bursts);
/* Fails where they are impossible. */
MUST_CHECK struct error *bursts_summarize(const struct bursts *bursts, struct notices *notices,
                                          struct record_summary *summary);
