/* Allocates in the places of a program's life that its first argument names. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

struct cell {
	long left, right;
	long spare[6];
};

static void *volatile kept;

#define PLACE(name)                                                                                                    \
	__attribute__((noinline)) static void *name(void *count)                                                       \
	{                                                                                                              \
		for (long i = 0; i < (long)count; i++) {                                                               \
			void *volatile object = malloc(sizeof(#name));                                                 \
			free(object);                                                                                  \
		}                                                                                                      \
		return NULL;                                                                                           \
	}

PLACE(in_thread)
PLACE(in_child)
PLACE(after_exec)
PLACE(in_long_run)

__attribute__((noinline)) static struct cell *make_cell(void)
{
	struct cell *cell = calloc(1, sizeof(*cell));
	cell->left = 1;
	return cell;
}

/* The code has no type for these accesses. */
__attribute__((noinline)) static void poke_blindly(unsigned long address)
{
	for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 10;)
		for (int i = 0; i < 100000; i++)
			__atomic_fetch_add((long *)(address + 8), 1, __ATOMIC_SEQ_CST);
}

static void (*volatile poke)(unsigned long) = poke_blindly;

static int live_widely(char **words)
{
	for (int i = 0; i < 50; i++) {
		pthread_t thread;
		pthread_create(&thread, NULL, in_thread, (void *)100);
		pthread_join(thread, NULL);
	}
	kept = make_cell();
	for (int i = 0; i < 2; i++) {
		if (fork() == 0) {
			poke((unsigned long)kept);
			free(kept);
			in_child((void *)300);
			execl(words[0], words[0], "exec", NULL);
		}
		wait(NULL);
	}
	void *plugin = dlopen(words[2], RTLD_NOW);
	printf("own operator new: %d\n", ((int (*)(void))dlsym(plugin, "in_plugin"))());
	return dlclose(plugin);
}

int main(int count, char **words)
{
	if (count > 2 && strcmp(words[1], "widely") == 0)
		return live_widely(words);
	if (count > 2) {
		/* More calls than the shared memory holds, while the recorder is stopped or dead. */
		pid_t recorder = getppid();
		kill(recorder, strcmp(words[2], "kill") == 0 ? SIGKILL : SIGSTOP);
		in_long_run((void *)2000000);
		if (getppid() == recorder)
			kill(recorder, SIGCONT);
	}
	after_exec((void *)20);
	puts("done");
}
