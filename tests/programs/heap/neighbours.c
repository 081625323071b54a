/* Two threads count in objects of two types, which the allocator has put in one cache line. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

struct reader {
	long reads;
};

struct writer {
	long writes;
};

#define SIDE(name, field)                                                                                              \
	__attribute__((noinline)) static struct name *make_##name(void)                                                \
	{                                                                                                              \
		struct name *name = malloc(sizeof(*name));                                                             \
		name->field = 0;                                                                                       \
		return name;                                                                                           \
	}                                                                                                              \
	static void *run_##name(void *given)                                                                           \
	{                                                                                                              \
		struct name *name = given;                                                                             \
		for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 3;)                                   \
			for (int i = 0; i < 100000; i++)                                                               \
				__atomic_fetch_add(&name->field, 1, __ATOMIC_RELAXED);                                 \
		return NULL;                                                                                           \
	}

SIDE(reader, reads)
SIDE(writer, writes)

int main(void)
{
	static void *volatile padding;
	struct reader *reader;
	struct writer *writer;
	do {
		padding = malloc(1);
		reader = make_reader();
		writer = make_writer();
	} while ((uintptr_t)reader / 64 != (uintptr_t)writer / 64);
	pthread_t thread;
	pthread_create(&thread, NULL, run_reader, reader);
	run_writer(writer);
	return pthread_join(thread, NULL) + !padding;
}
