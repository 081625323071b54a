/* Preloaded, it sums the CPU time that threads spend holding each mutex, which other work on the machine does not
 * change as it does wall time. At exit it prints the process's CPU seconds, then each mutex's seconds and uses. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { SLOT_COUNT = 65521 };

/* The mutex itself guards its figures. */
static struct slot {
	pthread_mutex_t *_Atomic mutex;
	double since, held;
	unsigned long uses;
} slots[SLOT_COUNT];

static double seconds(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static struct slot *slot_of(pthread_mutex_t *mutex)
{
	for (size_t i = 0; i < SLOT_COUNT; i++) {
		struct slot *slot = &slots[((uintptr_t)mutex + i) % SLOT_COUNT];
		pthread_mutex_t *owner = NULL;
		if (atomic_compare_exchange_strong(&slot->mutex, &owner, mutex) || owner == mutex)
			return slot;
	}
	abort();
}

static int note_taken(pthread_mutex_t *mutex, int status)
{
	if (status == 0)
		slot_of(mutex)->since = seconds(CLOCK_THREAD_CPUTIME_ID);
	return status;
}

#define CALL_NEXT(mutex)                                                                                               \
	({                                                                                                             \
		static int (*_Atomic next)(pthread_mutex_t *);                                                         \
		if (!next)                                                                                             \
			next = dlsym(RTLD_NEXT, __func__);                                                             \
		next(mutex);                                                                                           \
	})

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
	return note_taken(mutex, CALL_NEXT(mutex));
}

int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
	return note_taken(mutex, CALL_NEXT(mutex));
}

int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
	struct slot *slot = slot_of(mutex);
	slot->held += seconds(CLOCK_THREAD_CPUTIME_ID) - slot->since;
	slot->uses++;
	return CALL_NEXT(mutex);
}

__attribute__((destructor)) static void print_figures(void)
{
	FILE *file = fopen("locks.txt", "w");
	if (!file)
		abort();
	fprintf(file, "%f\n", seconds(CLOCK_PROCESS_CPUTIME_ID));
	for (const struct slot *slot = slots; slot < slots + SLOT_COUNT; slot++)
		if (slot->uses)
			fprintf(file, "%f %lu\n", slot->held, slot->uses);
	fclose(file);
}
