/* Runs independent items of work on several threads. */
#pragma once
#include <pthread.h>
#include <stddef.h>

/* Told how far a long task is, from the thread that started it. `show` may be NULL. */
struct progress {
	void (*show)(void *context, const char *task, size_t done, size_t total);
	void *context;
};

struct workers {
	unsigned count; /* At least 1. */
	struct progress progress;
};

/* The number of CPUs that this process may run on. */
unsigned workers_available(void);

/* Calls `work` once for each index below `count`, handing them out in rising order, and waits for all.
 * `worker` is below workers->count, and no two calls with the same one overlap. `task` may be NULL. */
void workers_run(const struct workers *workers, const char *task, size_t count,
                 void (*work)(void *context, size_t index, unsigned worker), void *context);

/* A thread for work behind a screen. It leaves every signal to the others, but for those that it brings on itself. */
pthread_t workers_start_behind(void *(*work)(void *context), void *context);
