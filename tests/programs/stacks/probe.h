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

enum { PROBE_PAGE = 1 << 16 };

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

static inline void *fresh_page(void)
{
	return mmap(NULL, PROBE_PAGE, PROBE_PROTECTION, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}
