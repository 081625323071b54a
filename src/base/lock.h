/* HOLD_LOCK(&mutex) holds it to the end of the enclosing block. */
#pragma once
#include "base/memory.h"

#include <pthread.h>

#define HOLD_LOCK(mutex) CLEANUP(lock_release) __attribute__((unused)) pthread_mutex_t *held_lock = lock_acquire(mutex)

static inline pthread_mutex_t *lock_acquire(pthread_mutex_t *mutex)
{
	/* Most holders are done in a few microseconds, which is less than sleeping and waking cost in a VM. */
	enum { TRIES_BEFORE_SLEEP = 64 };
	for (unsigned tries = 0; tries < TRIES_BEFORE_SLEEP; tries++) {
		if (pthread_mutex_trylock(mutex) == 0)
			return mutex;
		for (volatile unsigned delay = 0; delay < 8 * tries; delay++)
			;
	}
	pthread_mutex_lock(mutex);
	return mutex;
}

static inline void lock_release(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}
