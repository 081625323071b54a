/* perf's event syntax: cycles:u, r1a8:pp, cpu/event=0xd0,umask=0x81/P, {leader,member}:u, in a comma-separated list.
 * On a hybrid CPU an event that names no PMU becomes one event for each kind of core. */
#pragma once
#include "record/events/pmu.h"

enum { EVENT_NAME_SIZE = 256 };

struct chosen_event {
	char name[EVENT_NAME_SIZE];
	struct perf_event_attr attr;
	struct cpu_list cpus;
	size_t leader;           /* The index of its group's first event, or its own. */
	bool most_precise;       /* :P, so precise_ip may be lowered until the kernel accepts it. */
	bool privilege_is_given; /* Else it may be narrowed to user space. */
};

typedef VEC(struct chosen_event) event_list;

/* Appends to `events`. */
MUST_CHECK struct error *events_parse(const char *text, const struct pmus *pmus, event_list *events);
/* Applies modifiers such as "upp", and adds them to the name. */
MUST_CHECK struct error *event_modify(struct chosen_event *event, const char *modifiers);
