/* Keeps COUNT objects of SIZE bytes alive, then has THREADS threads replace random ones. It prints the growth of its
 * parent's memory for each object, and the CPU nanoseconds of itself and of its parent for each call. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { REPLACEMENTS = 4000000, CATCH_UP_MICROSECONDS = 300000 };

static void **objects;
static long count, size, thread_count;

static long parents_private_bytes(void)
{
	char line[256];
	long kilobytes = 0;
	snprintf(line, sizeof(line), "/proc/%d/status", getppid());
	FILE *status = fopen(line, "r");
	while (fgets(line, sizeof(line), status))
		sscanf(line, "RssAnon: %ld", &kilobytes); /* NOLINT(cert-err34-c) */
	fclose(status);
	return kilobytes << 10;
}

static double cpu_nanoseconds(pid_t process)
{
	clockid_t clock;
	struct timespec used;
	clock_getcpuclockid(process, &clock);
	clock_gettime(clock, &used);
	return (double)used.tv_sec * 1e9 + (double)used.tv_nsec;
}

static void *replace(void *first)
{
	unsigned long share = (unsigned long)(count / thread_count), state = 1;
	for (long left = REPLACEMENTS / thread_count; left--;) {
		state = state * 6364136223846793005 + 1;
		void **place = (void **)first + (state >> 33) % share;
		free(*place);
		*place = malloc((size_t)size);
	}
	return NULL;
}

int main(int word_count, char **words)
{
	if (word_count != 4)
		return 2;
	count = strtol(words[1], NULL, 10), size = strtol(words[2], NULL, 10),
	thread_count = strtol(words[3], NULL, 10);
	objects = calloc((size_t)count, sizeof(*objects));
	usleep(CATCH_UP_MICROSECONDS);
	long earlier_bytes = parents_private_bytes();
	for (long index = 0; index < count; index++)
		objects[index] = malloc((size_t)size);
	usleep(CATCH_UP_MICROSECONDS);
	printf("%.1f ", (double)(parents_private_bytes() - earlier_bytes) / (double)count);

	pthread_t threads[thread_count];
	double own = cpu_nanoseconds(getpid()), parents = cpu_nanoseconds(getppid());
	for (long index = 0; index < thread_count; index++)
		pthread_create(&threads[index], NULL, replace, objects + index * (count / thread_count));
	for (long index = 0; index < thread_count; index++)
		pthread_join(threads[index], NULL);
	usleep(CATCH_UP_MICROSECONDS);
	printf("%.1f %.1f\n", (cpu_nanoseconds(getpid()) - own) / (2 * REPLACEMENTS),
	       (cpu_nanoseconds(getppid()) - parents) / (2 * REPLACEMENTS));
}
