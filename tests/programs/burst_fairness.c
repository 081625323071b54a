/* burst_fairness OBSTACLE MILLISECONDS [THREADS [MAPPINGS]]: first() and last() run equally often, and never() never.
 * Just before first() is something that an emulator cannot simply run. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

enum obstacle { CLOCK, COUNTER, SYSTEM_CALL, READ, INSTRUCTION, FLOAT, THREAD_LOCAL, SECRET };
enum { PAGE = 4096 };
static const char *const names[] = {"clock", "counter", "call", "read", "instruction", "float", "local", "secret"};

static enum obstacle obstacle;
static long nanoseconds;
static int zeros;
static volatile long sink;
static __thread volatile long five = 5;

#define STEP(name)                                                                                                     \
	__attribute__((noipa)) void name(void)                                                                         \
	{                                                                                                              \
		sink++;                                                                                                \
	}
STEP(first)
STEP(last)
STEP(never)

static inline __attribute__((always_inline)) int passes_obstacle(void)
{
	struct timespec now;
	char byte = 1;
	unsigned word;
	switch (obstacle) {
	case CLOCK:
		return clock_gettime(CLOCK_MONOTONIC, &now) == 0 && now.tv_sec > 0 && now.tv_nsec < 1000000000;
	case COUNTER:
		return __rdtsc() > 1000000;
	case SYSTEM_CALL:
		return close(-1) == -1;
	case READ:
		return read(zeros, &byte, 1) == 1 && byte == 0;
	case INSTRUCTION:
		__asm__ volatile("stmxcsr %0" : "=m"(word));
		return word != 0;
	case FLOAT:
		__asm__ volatile("movd %%xmm15, %0" : "=r"(word));
		return word == 5;
	default:
		return five == 5;
	}
}

static long time_used(void)
{
	struct timespec used;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * 1000000000 + used.tv_nsec;
}

static void *serve(void *unused)
{
	for (long end = time_used() + nanoseconds; time_used() < end;) {
		__asm__ volatile("movd %0, %%xmm15" : : "r"(5));
		for (int request = 0; request < 1000; request++) {
			if (!passes_obstacle())
				never();
			first();
			for (int step = 0; step < 100; step++)
				sink = sink * 3 + step;
			last();
		}
	}
	return unused;
}

int main(int argc, char **argv)
{
	while (strcmp(names[obstacle], argv[1]) != 0)
		obstacle++;
	int thread_count = argc > 3 ? atoi(argv[3]) : 1;
	nanoseconds = atol(argv[2]) * 1000000 / thread_count;
	zeros = open("/dev/zero", O_RDONLY);
	for (int mapping = 0; argc > 4 && mapping < atoi(argv[4]); mapping++)
		(void)mmap(NULL, PAGE, mapping % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	prctl(PR_SET_DUMPABLE, obstacle != SECRET);
	pthread_t threads[thread_count];
	for (int index = 1; index < thread_count; index++)
		pthread_create(&threads[index], NULL, serve, NULL);
	serve(NULL);
	for (int index = 1; index < thread_count; index++)
		pthread_join(threads[index], NULL);
}
