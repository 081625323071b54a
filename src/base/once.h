/* Work that the first thread to need it does, while the others wait:
 *     if (once_begin(&once)) { ...; once_end(&once); }
 * Zero-initialise it. */
#pragma once
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

struct once {
	pthread_mutex_t lock;
	atomic_bool is_done;
};

static inline bool once_begin(struct once *once)
{
	if (atomic_load_explicit(&once->is_done, memory_order_acquire))
		return false;
	pthread_mutex_lock(&once->lock);
	if (!once->is_done)
		return true;
	pthread_mutex_unlock(&once->lock);
	return false;
}

static inline void once_end(struct once *once)
{
	once->is_done = true;
	pthread_mutex_unlock(&once->lock);
}
