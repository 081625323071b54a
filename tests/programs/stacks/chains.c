/* Reaches touch() through call chains that the tests know. Each call faults on pages of its own, so sampling page
 * faults gives samples of each, however busy the machine is. */
#define _GNU_SOURCE
#include "probe.h"

#include <alloca.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

static char other_stack[1 << 16] __attribute__((aligned(16)));
static volatile int sizes[] = {3, 200};

FRAME void touch(char *pages)
{
	EACH_PAGE(page, pages)
	*(volatile char *)page = 1;
}

FRAME void inner(void)
{
	touch(fresh_pages());
	NO_TAIL_CALL;
}

static inline __attribute__((always_inline)) void inlined_twice(void)
{
	inner();
	NO_TAIL_CALL;
}

static inline __attribute__((always_inline)) void inlined_once(void)
{
	inlined_twice();
	NO_TAIL_CALL;
}

FRAME void outer(void)
{
	inlined_once();
	NO_TAIL_CALL;
}

FRAME void recurse(int depth)
{
	if (depth > 1)
		recurse(depth - 1);
	else
		inner();
	NO_TAIL_CALL;
}

FRAME int compare(const void *a, const void *b)
{
	inner();
	return *(const int *)a - *(const int *)b;
}

FRAME void sort_numbers(void)
{
	int numbers[] = {2, 1};
	qsort(numbers, 2, sizeof(int), compare);
	NO_TAIL_CALL;
}

FRAME void grow_stack(int size)
{
	char *bytes = alloca(size);
	ESCAPE(bytes);
	inner();
	ESCAPE(bytes);
}

/* gcc finds this frame's CFA through an expression. */
FRAME void realign_stack(int size)
{
	char aligned[64] __attribute__((aligned(64)));
	char *bytes = alloca(size);
	ESCAPE(aligned);
	ESCAPE(bytes);
	grow_stack(size);
	ESCAPE(bytes);
}

FRAME __attribute__((section(".far_text"))) void far_away(void)
{
	inner();
	NO_TAIL_CALL;
}

FRAME void on_signal(int number)
{
	inner();
	ESCAPE(number);
}

FRAME void send_signal(int flags)
{
	struct sigaction action = {.sa_handler = on_signal, .sa_flags = flags};
	sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof(other_stack)}, NULL);
	set_action(SIGUSR1, &action);
	raise(SIGUSR1);
	NO_TAIL_CALL;
}

FRAME void *thread_main(void *argument)
{
	inner();
	return argument;
}

FRAME void coroutine_main(void)
{
	inner();
	NO_TAIL_CALL;
}

FRAME void run_coroutine(void)
{
	static ucontext_t caller, coroutine;
	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){.ss_sp = other_stack, .ss_size = sizeof(other_stack)};
	coroutine.uc_link = &caller;
	makecontext(&coroutine, coroutine_main, 0);
	swapcontext(&caller, &coroutine);
}

/* The vdso writes the result. */
FRAME void read_clock(void)
{
	EACH_PAGE(page, fresh_pages())
	clock_gettime(CLOCK_MONOTONIC_COARSE, (struct timespec *)page);
	NO_TAIL_CALL;
}

FRAME __attribute__((noreturn)) void finish(void)
{
	inner();
	_exit(0);
}

/* Its return address is past its last byte. */
FRAME void ends_in_call(void)
{
	finish();
}

int main(void)
{
	pthread_t thread;
	probe_start();
	outer();
	recurse(sizes[0]);
	sort_numbers();
	realign_stack(sizes[1]);
	far_away();
	send_signal(0);
	send_signal(SA_ONSTACK);
	pthread_create(&thread, NULL, thread_main, NULL);
	pthread_join(thread, NULL);
	run_coroutine();
#ifndef SELF_SAMPLING
	read_clock();
#endif
	ends_in_call();
	return sizes[0];
}
