/* Describes what was there before a recording began, which the kernel will not report. */
#pragma once
#include "perfdata/recording.h"

struct change_sink {
	void (*take)(void *context, const struct change *change);
	void *context;
};

/* Its threads, and its executable mappings or all of them. */
void describe_process(pid_t pid, bool with_data, struct change_sink sink);
/* The kernel's and its modules' code. False where their addresses are hidden. */
bool describe_kernel(struct change_sink sink);
