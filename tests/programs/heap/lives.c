/* Allocates in the places of a program's life that its first argument names. */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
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
PLACE(in_coroutine)
PLACE(in_handler)
PLACE(in_busy_thread)
PLACE(before_filter)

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

static void run_coroutine(void)
{
	in_coroutine((void *)10);
}

static void handle(int number)
{
	(void)number;
	in_handler((void *)10);
}

/* One page of stack over a guard page, a signal's own stack, no descriptors to spare, and forks among busy threads. */
static int live_narrowly(void)
{
	static char signal_stack[1 << 16];
	static ucontext_t caller, coroutine;
	char *pages = mmap(NULL, 3 * 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	mprotect(pages + 4096, 4096, PROT_READ | PROT_WRITE);
	free(kept = malloc(1)); /* The loader's lazy binding needs more stack than that. */
	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){.ss_sp = pages + 4096, .ss_size = 4096};
	coroutine.uc_link = &caller;
	makecontext(&coroutine, run_coroutine, 0);
	swapcontext(&caller, &coroutine);
	sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof(signal_stack)}, NULL);
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK}, NULL);
	raise(SIGUSR1);
	printf("first free descriptor: %d\n", dup(0));
	fflush(stdout);
	closefrom(0);
	pthread_t threads[3];
	int failures = 0;
	for (int i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, in_busy_thread, (void *)100000);
	for (int i = 0, status; i < 20; i++, failures += status != 0) {
		if (fork() == 0)
			_exit(in_child((void *)5) != NULL);
		wait(&status);
	}
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
	return failures;
}

#define KILL_FOR(name)                                                                                                 \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)

/* By an instruction, which no library can see. */
static long set_filter_unseen(struct sock_fprog *filter)
{
#if defined(__x86_64__)
	long result = SYS_seccomp;
	__asm__ volatile("syscall"
	                 : "+a"(result)
	                 : "D"(SECCOMP_SET_MODE_FILTER), "S"(0), "d"(filter)
	                 : "rcx", "r11", "memory");
	return result;
#else
	register long first __asm__("x0") = SECCOMP_SET_MODE_FILTER, flags __asm__("x1") = 0;
	register long third __asm__("x2") = (long)filter, number __asm__("x8") = SYS_seccomp;
	__asm__ volatile("svc 0" : "+r"(first) : "r"(flags), "r"(third), "r"(number) : "memory");
	return first;
#endif
}

/* The filter kills for system calls that this program never makes. */
static int live_in_sandbox(int count, char **words)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		KILL_FOR(shmat),
		KILL_FOR(rt_sigprocmask),
		KILL_FOR(getpid),
		KILL_FOR(getppid),
		KILL_FOR(gettid),
		KILL_FOR(madvise),
		KILL_FOR(clock_nanosleep),
		KILL_FOR(futex),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = {sizeof(rules) / sizeof(*rules), rules};
	before_filter((void *)30);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	if (strcmp(words[2], "prctl") == 0     ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)
	    : strcmp(words[2], "seccomp") == 0 ? syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter)
	                                       : set_filter_unseen(&filter))
		return 1;
	volatile char new_pages_of_stack[count << 16];
	new_pages_of_stack[0] = 0;
	in_handler((void *)1);
	int status;
	if (fork() == 0)
		_exit(in_child((void *)7) != NULL);
	if (wait(&status) < 0 || status)
		return 1;
	return execl(words[0], words[0], "exec", NULL) + new_pages_of_stack[0];
}

/* Under the usual limit, while another thread allocates. */
static int lock_memory(void)
{
	pthread_t thread;
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 16);
	mallopt(M_ARENA_MAX, 1);
	if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){8 << 20, 8 << 20}) != 0 || (!getuid() && setuid(65534) != 0))
		return 77;
	pthread_create(&thread, &small, in_busy_thread, (void *)1000000);
	in_long_run((void *)100000);
	printf("mlockall: %d\n", mlockall(MCL_CURRENT | MCL_FUTURE));
	in_long_run((void *)10);
	return pthread_join(thread, NULL);
}

/* The C library does not know of the first child. */
static int clone_barely(void)
{
	if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) {
		in_child((void *)5);
		if (fork() == 0)
			in_child((void *)6);
		wait(NULL);
		_exit(0);
	}
	return wait(NULL) < 0;
}

static long global_word;

static int poke_outside_heap(void)
{
	long on_stack[2] = {0};
	int file = open("mapped", O_RDWR | O_CREAT, 0600);
	if (ftruncate(file, 4096) != 0)
		return 1;
	poke((unsigned long)on_stack);
	poke((unsigned long)&global_word - 8);
	poke((unsigned long)mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
	poke((unsigned long)mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	return 0;
}

__attribute__((noinline)) static void used_buffer(void)
{
	poke((unsigned long)(kept = calloc(1, 4096)));
	kept = NULL;
}

__attribute__((noinline)) static void idle_buffer(void)
{
	kept = malloc(1 << 20);
}

__attribute__((noinline)) static void *sized_block(size_t size)
{
	long *block = malloc(size + sizeof(*block));
	*block = (long)size;
	return block + 1;
}

static void *(*volatile get_block)(size_t) = sized_block;
static volatile size_t counted_bytes;

static void counted_malloc(size_t size, void **block)
{
	*block = get_block(size);
	counted_bytes += size;
}

__attribute__((noinline)) static void *program_malloc(size_t size)
{
	void *block;
	counted_malloc(size, &block);
	return block;
}

__attribute__((noinline)) static void through_wrappers(int count)
{
	struct cell *cell = program_malloc(sizeof(*cell) * (size_t)(count - 1));
	cell->right = 1;
	kept = cell;
}

static struct free_block {
	struct free_block *next;
} *volatile free_blocks;

__attribute__((noinline)) static void fill_pool(void)
{
	struct free_block *block = malloc(4096);
	block->next = free_blocks;
	free_blocks = block;
}

int main(int count, char **words)
{
	if (count > 2 && strcmp(words[1], "widely") == 0)
		return live_widely(words);
	if (count > 2 && strcmp(words[1], "sandbox") == 0)
		return live_in_sandbox(count, words);
	if (count > 1 && strcmp(words[1], "narrowly") == 0)
		return live_narrowly();
	if (count > 1 && strcmp(words[1], "locked") == 0)
		return lock_memory();
	if (count > 1 && strcmp(words[1], "cloned") == 0)
		return clone_barely();
	if (count > 1 && strcmp(words[1], "outside") == 0)
		return poke_outside_heap();
	if (count > 1 && strcmp(words[1], "buffers") == 0)
		used_buffer(), idle_buffer();
	if (count > 1 && strcmp(words[1], "wrappers") == 0)
		through_wrappers(count), fill_pool();
	if (count > 1 && strcmp(words[1], "long") == 0)
		in_long_run((void *)2000000);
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
