/* Faults in a known number of pages in each step, in itself, in a thread and in a child that it forks.
 *   rotating STEPS [switch]   With "switch" it asks its recorder for another file in the middle of each step. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGES = 20, PAUSE_MICROSECONDS = 1500, OBJECTS_A_STEP = 10 };

struct page {
	long number;
	char rest[4088];
};

static pthread_barrier_t barrier;
static int steps;
static void *volatile last_object;

__attribute__((noinline)) static void touch(volatile struct page *page)
{
	page->number = 1;
}

/* Slowly, so that a switch falls among them. */
__attribute__((noinline)) static void touch_pages(struct page *pages)
{
	for (int i = 0; i < PAGES; i++) {
		touch(&pages[i]);
		usleep(PAUSE_MICROSECONDS);
	}
}

__attribute__((noinline)) static struct page *make_pages(void)
{
	struct page *pages = mmap(NULL, sizeof(struct page) * PAGES * steps, PROT_READ | PROT_WRITE,
	                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(pages, sizeof(struct page) * PAGES * steps, MADV_NOHUGEPAGE);
	return pages;
}

__attribute__((noinline)) static void make_small_objects(void)
{
	for (int i = 0; i < OBJECTS_A_STEP; i++)
		free(last_object = malloc(24));
}

static void *help(void *pages)
{
	pthread_setname_np(pthread_self(), "helper");
	for (size_t step = 0; step < (size_t)steps; step++) {
		pthread_barrier_wait(&barrier);
		touch_pages((struct page *)pages + step * PAGES);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	steps = atoi(argv[1]);
	struct page *own = make_pages(), *childs = make_pages();
	pthread_t helper;
	touch(&(struct page){0});
	pthread_barrier_init(&barrier, NULL, 2);
	pthread_create(&helper, NULL, help, make_pages());
	for (size_t step = 0; step < (size_t)steps; step++) {
		pthread_barrier_wait(&barrier);
		if (fork() == 0) {
			touch_pages(childs);
			make_small_objects();
			_exit(0);
		}
		if (argc > 2)
			kill(getppid(), SIGUSR2);
		touch_pages(own + step * PAGES);
		wait(NULL);
	}
	pthread_join(helper, NULL);
	return 0;
}
