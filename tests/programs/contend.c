/* Two threads that use memory in the way that argv[1] names, for argv[2] milliseconds of CPU time each. They yield
 * often, so that they take turns even on one CPU. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct link_stats {
	_Alignas(64) atomic_long sent;
	atomic_long received;
};

static struct link_stats links[2];
static long milliseconds;

static int has_time_left(void)
{
	struct timespec used;
	sched_yield();
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * 1000 + used.tv_nsec / 1000000 < milliseconds;
}

static void *send_packets(void *argument)
{
	struct link_stats *stats = argument;
	while (has_time_left())
		for (int i = 0; i < 50000; i++)
			atomic_fetch_add(&stats->sent, 1); /* SENDS */
	return NULL;
}

static void *receive_packets(void *argument)
{
	struct link_stats *stats = argument;
	while (has_time_left())
		for (int i = 0; i < 50000; i++)
			atomic_fetch_add(&stats->received, 1);
	return NULL;
}

int main(int count, char **arguments)
{
	if (count != 3)
		return 2;
	const char *mode = arguments[1];
	milliseconds = atol(arguments[2]);
	pthread_t first, second;
	pthread_create(&first, NULL, send_packets, &links[0]);
	pthread_create(&second, NULL, strcmp(mode, "same-field") ? receive_packets : send_packets,
	               &links[strcmp(mode, "apart") ? 0 : 1]);
	pthread_join(first, NULL);
	pthread_join(second, NULL);
	return 0;
}
