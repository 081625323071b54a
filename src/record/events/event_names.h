/* perf's names for the kernel's generic hardware, cache and software events. */
#pragma once
#include <linux/perf_event.h>
#include <stdbool.h>

/* Sets the type and the config. */
bool generic_event_named(const char *name, struct perf_event_attr *attr);
