/* A program to record: record_subject MODE [MILLISECONDS]. It exits with 1 if it notices anything unusual. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define EXPECT(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

static long milliseconds = 60;
static volatile sig_atomic_t handled, told_to_end;

static long cpu_milliseconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Counts in memory, so that a burst that wrote to the real memory would spoil the sum. */
static inline __attribute__((always_inline)) void count_to(long limit)
{
	volatile long sum = 0;
	for (volatile long count = 0; count < limit; count++)
		sum += count;
	EXPECT(sum == limit * (limit - 1) / 2);
}

static inline __attribute__((always_inline)) void spin(void)
{
	long end = cpu_milliseconds() + milliseconds;
	while (cpu_milliseconds() < end && !told_to_end)
		count_to(100000);
}

#define SPINNER(name)                                                                                                  \
	__attribute__((noipa)) void *name(void *unused)                                                                \
	{                                                                                                              \
		spin();                                                                                                \
		return unused;                                                                                         \
	}

SPINNER(in_main)
SPINNER(in_thread)
SPINNER(in_child)
SPINNER(in_exec)
SPINNER(in_library)

static pthread_t start(void *(*function)(void *))
{
	pthread_t thread;
	EXPECT(pthread_create(&thread, NULL, function, NULL) == 0);
	return thread;
}

static void family(const char *self, const char *time)
{
	int status;
	pid_t child = fork();
	if (child == 0) {
		in_child(NULL);
		execl(self, self, "exec", time, NULL);
		_exit(1);
	}
	pthread_join(start(in_thread), NULL);
	in_main(NULL);
	EXPECT(waitpid(child, &status, WUNTRACED) == child && status == 0);
}

__attribute__((noipa)) static int descend(int depth)
{
	volatile char frame[1000] = {0};
	return depth ? descend(depth - 1) + frame[0] : in_main(NULL) != NULL;
}

static void *sleeper(void *unused)
{
	struct epoll_event event;
	EXPECT(epoll_wait(epoll_create1(0), &event, 1, -1) == 0);
	return unused;
}

static int pipe_ends[2];
static char block[1 << 17];

static void *drain(void *unused)
{
	static char taken[1 << 16];
	while (read(pipe_ends[0], taken, sizeof(taken)) > 0)
		;
	return unused;
}

/* Goes in and out of calls that any stop would cut short, or fail with EINTR. */
static void system_calls(void)
{
	struct epoll_event event;
	int epoll = epoll_create1(0);
	EXPECT(pipe(pipe_ends) == 0);
	start(sleeper);
	start(drain);
	for (long round = 0, end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end; round++) {
		count_to(20000 + round % 16 * 5000);
		if (round % 4)
			EXPECT(write(pipe_ends[1], block, sizeof(block)) == sizeof(block));
		else
			EXPECT(epoll_wait(epoll, &event, 1, 1) == 0);
	}
}

static void on_signal(int signal)
{
	if (signal == SIGUSR2)
		told_to_end = 1;
	else
		handled++;
}

/* Raises the first `kind_count` kinds in turn, with up to `longest_gap` steps of computing between them. */
static void signals(int kind_count, long longest_gap)
{
	const int kinds[] = {SIGUSR1, SIGTRAP, SIGWINCH, SIGURG};
	for (int index = 0; index < kind_count; index++)
		signal(kinds[index], on_signal);
	for (long sent = 0, end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;) {
		count_to(longest_gap >> sent % 7);
		raise(kinds[sent++ % kind_count]);
		EXPECT(handled == sent);
	}
}

static void masked(void)
{
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	in_main(NULL);
	pthread_join(start(in_thread), NULL);
	EXPECT(sigpending(&all) == 0 && sigisemptyset(&all));
}

/* Spins in two threads until SIGUSR2. */
static void serve(void)
{
	milliseconds = 100000;
	signal(SIGUSR2, on_signal);
	pthread_t thread = start(in_thread);
	printf("%d\n", getpid());
	fflush(stdout);
	in_main(NULL);
	pthread_join(thread, NULL);
	puts("finished");
}

static void library(const char *path)
{
	void *(*function)(void *) = (void *(*)(void *))dlsym(dlopen(path, RTLD_NOW), "in_library");
	function(NULL);
}

int main(int argc, char **argv)
{
	const char *mode = argv[1];
	milliseconds = argc > 2 ? atol(argv[2]) : milliseconds;
	if (!strcmp(mode, "family"))
		family(argv[0], argv[2]);
	else if (!strcmp(mode, "exec"))
		in_exec(NULL);
	else if (!strcmp(mode, "deep"))
		descend(20);
	else if (!strcmp(mode, "calls"))
		system_calls();
	else if (!strcmp(mode, "signals"))
		signals((int)atol(argv[3]), atol(argv[4]));
	else if (!strcmp(mode, "masked"))
		masked();
	else if (!strcmp(mode, "serve"))
		serve();
	else if (!strcmp(mode, "library"))
		library(argv[3]);
	else
		in_main(NULL);
	return 0;
}
