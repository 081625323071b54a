/* What the programs with known call chains share. With SELF_SAMPLING they take their own samples: see self_sampling.c.
 */
#pragma once
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif
#define NO_TAIL_CALL __asm__ volatile("" ::: "memory")
#define ESCAPE(value) __asm__ volatile("" ::"r"(value) : "memory")

/* The tests sample every 16th page fault, so that all samples fit the smallest buffer and each probe gets some. */
enum { PROBE_FAULTS = 32, PROBE_STRIDE = 1 << 16, PROBE_SIZE = PROBE_FAULTS * PROBE_STRIDE };
#define EACH_PAGE(page, pages) for (char *page = (pages), *end = page + PROBE_SIZE; page < end; page += PROBE_STRIDE)

#ifdef SELF_SAMPLING
enum { PROBE_PROTECTION = PROT_NONE };
void probe_start(void);
void set_action(int number, struct sigaction *action);
/* Samples every instruction that `work` runs. */
void step_through(void (*work)(void));
#else
enum { PROBE_PROTECTION = PROT_READ | PROT_WRITE };
#define set_action(number, action) sigaction(number, action, NULL)

/* The kernel stops copying a stack at the first page that was never touched. */
static __attribute__((noinline, unused)) void probe_start(void)
{
	volatile char stack[1 << 16];
	for (unsigned i = 0; i < sizeof(stack); i += 4096)
		stack[i] = 0;
}
#endif

static inline void *fresh_pages(void)
{
	void *pages = mmap(NULL, PROBE_SIZE, PROBE_PROTECTION, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(pages, PROBE_SIZE, MADV_NOHUGEPAGE);
	return pages;
}
