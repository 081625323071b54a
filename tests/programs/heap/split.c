/* Sessions from three sites, at addresses that are used again and again. Each thread measures the CPU time that it
 * spends in each site's objects, and the program prints the sums. An argument gives the number of rounds. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { THREADS = 3, SESSIONS = 512, PASSES = 400 };

struct session {
	char state;
	struct session *next;
	long hits;
	char never_used[104];
};

static long spent[3], rounds = 40;

__attribute__((noinline)) static void *xmalloc(size_t size)
{
	void *memory = malloc(size);
	if (!memory)
		abort();
	return memory;
}

#define MAKER(name, first_state)                                                                                       \
	__attribute__((noinline)) static struct session *name(struct session *next)                                    \
	{                                                                                                              \
		struct session *session = xmalloc(sizeof(*session));                                                   \
		session->state = first_state;                                                                          \
		session->next = next;                                                                                  \
		session->hits = 0;                                                                                     \
		return session;                                                                                        \
	}

MAKER(make_busy, 1)
MAKER(make_quiet, 2)
MAKER(make_idle, 3)

static long cpu_time(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

__attribute__((noinline)) static void visit(struct session *first, int passes)
{
	while (passes--)
		for (struct session *session = first; session; session = session->next)
			session->hits += session->state;
}

static void live(struct session *(*make)(struct session *), int passes, long *sum)
{
	struct session *first = NULL;
	for (int i = 0; i < SESSIONS; i++)
		first = make(first);
	long start = cpu_time();
	visit(first, passes);
	__atomic_fetch_add(sum, cpu_time() - start, __ATOMIC_RELAXED);
	for (struct session *next; first; first = next) {
		next = first->next;
		free(first);
	}
}

static void *work(void *unused)
{
	for (int round = 0; round < rounds; round++) {
		live(make_busy, 7 * PASSES, &spent[0]);
		live(make_idle, 0, &spent[2]);
		live(make_quiet, 3 * PASSES, &spent[1]);
	}
	return unused;
}

int main(int count, char **words)
{
	rounds = count > 1 ? atol(words[1]) : rounds;
	pthread_t threads[THREADS];
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	printf("%ld %ld\n", spent[0], spent[1]);
}
