/* Chooses the events of a recording, and settles each on attributes that the kernel accepts. */
#pragma once
#include "record/events/event_syntax.h"
#include "record/record.h"

/* The machine that is to count them. */
struct event_host {
	const struct pmus *pmus;
	bool whole_system;
	/* Opens the events as one group, and closes them. Returns 0, or the errno of the first that is refused. */
	int (*try_group)(const struct event_host *host, const struct chosen_event *events, size_t count);
};

struct event_plan {
	event_list events;
	size_t tracker;          /* The event that also reports mappings, forks and names; it runs on every CPU. */
	bool drops_stack_copies; /* They are asked for only to tell whether the allocator was running. */
	bool has_bursts;         /* The first event is then the timer that starts them. */
};

/* `cpus` may be NULL for all. The caller frees plan->events, after a failure too. */
MUST_CHECK struct error *event_plan_make(const struct sampling *sampling, const struct cpu_list *cpus,
                                         const struct event_host *host, struct notices *notices,
                                         struct event_plan *plan);
