/* Inside tune/: the processes that one command started, as /proc shows them. We must be their subreaper. */
#pragma once
#include "base/table.h"

struct descendants {
	const char *name;   /* Of those to measure, or NULL. */
	struct table known; /* Every process that was seen. */
	unsigned watches;
};

/* Call it before the command starts: children that we were handed by an exec are then left alone. */
void descendants_start(struct descendants *descendants, const char *name);
/* Reads the clocks of the named ones. */
void descendants_watch(struct descendants *descendants);
/* As last read; zeros where none had the name. */
void descendants_usage(const struct descendants *descendants, double *cpu_seconds, double *peak_bytes);
/* Whether there are any that take the signal, which may be 0. */
bool descendants_signal(struct descendants *descendants, int number);
void descendants_free(struct descendants *descendants);
