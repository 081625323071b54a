/* burst_torture SEED: does rounds of whatever a recorder might disturb, and checks every result, until SIGUSR2. It
 * prints a dot for each round. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define EXPECT(condition) ((condition) ? (void)0 : (perror(#condition), _exit(1)))
#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))

enum { TURNS = 12, PAGE = 4096 };

static __thread unsigned seed;
static volatile sig_atomic_t handled, told_to_end;

/* For a random time, in memory and in vector registers, so that a change to either would spoil the sums. */
static void compute(void)
{
	long limit = 1L << rand_r(&seed) % 19;
	volatile long sum = 0;
	double halves = 0;
	for (long count = 0; count < limit; count++) {
		sum += count;
		halves += 0.5;
	}
	EXPECT(sum == limit * (limit - 1) / 2 && halves * 2 == (double)limit);
}

static void *compute_in_thread(void *first_seed)
{
	seed = (unsigned)(long)first_seed;
	compute();
	return NULL;
}

static pthread_t start(void *(*function)(void *), long argument)
{
	pthread_t thread;
	EXPECT(pthread_create(&thread, NULL, function, (void *)argument) == 0);
	return thread;
}

static void expect_exit(pid_t child, int code)
{
	int status;
	EXPECT(waitpid(child, &status, WUNTRACED) == child && WIFEXITED(status) && WEXITSTATUS(status) == code);
}

/* From its first write on, sends the parent signals that it ignores. They would wake a traced thread. */
static int start_pest(void)
{
	static char taken[1 << 16];
	int ends[2];
	EXPECT(pipe(ends) == 0);
	pid_t parent = getpid();
	if (fork() != 0) {
		close(ends[0]);
		return ends[1];
	}
	close(ends[1]);
	poll(&(struct pollfd){ends[0], POLLIN}, 1, -1);
	while (poll(&(struct pollfd){ends[0], POLLIN}, 1, 1) == 0 || read(ends[0], taken, sizeof(taken)) > 0)
		kill(parent, SIGCHLD);
	_exit(0);
}

static void long_writes(void)
{
	static char block[1 << 18];
	int pest = start_pest();
	for (int turn = 0; turn < TURNS; turn++) {
		compute();
		EXPECT(write(pest, block, sizeof(block)) == sizeof(block));
	}
}

static void *wait_for_nothing(void *unused)
{
	int epoll = epoll_create1(0);
	for (int turn = 0; turn < TURNS / 2; turn++)
		EXPECT(epoll_wait(epoll, &(struct epoll_event){0}, 1, 1) == 0);
	return unused;
}

static void waits_in_another_thread(void)
{
	int pest = start_pest();
	pthread_t thread = start(wait_for_nothing, 0);
	/* Not sooner: a signal is not ignored while pthread_create() blocks it. */
	EXPECT(write(pest, "", 1) == 1);
	for (int turn = 0; turn < TURNS; turn++)
		compute();
	pthread_join(thread, NULL);
}

/* A sleep that is interrupted goes on through restart_syscall. */
static void sleeps_in_a_sandbox(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_restart_syscall, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	EXPECT(write(start_pest(), "", 1) == 1);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(rules), rules});
	for (int turn = 0; turn < TURNS; turn++) {
		compute();
		EXPECT(nanosleep(&(struct timespec){0, 300000}, NULL) == 0);
	}
}

static void on_signal(int signal)
{
	if (signal == SIGUSR2)
		told_to_end = 1;
	else
		handled++;
}

static void counts_its_signals(void)
{
	const int kinds[] = {SIGUSR1, SIGTRAP, SIGWINCH, SIGURG, SIGALRM, SIGPROF, SIGIO, SIGCONT, SIGRTMIN};
	for (size_t index = 0; index < COUNT_OF(kinds); index++)
		signal(kinds[index], on_signal);
	for (int sent = 1; sent <= TURNS; sent++) {
		compute();
		raise(kinds[rand_r(&seed) % COUNT_OF(kinds)]);
		EXPECT(handled == sent);
	}
}

static void finds_no_signal_pending(void)
{
	for (int turn = 0; turn < TURNS; turn++) {
		unsigned long all = ~0UL, none = 0, pending;
		compute();
		syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, sizeof(all));
		compute();
		EXPECT(syscall(SYS_rt_sigpending, &pending, sizeof(pending)) == 0 && !pending);
		syscall(SYS_rt_sigprocmask, SIG_SETMASK, &none, NULL, sizeof(none));
	}
}

static void execs_after_a_thread(void)
{
	pid_t child = fork();
	if (child == 0) {
		start(compute_in_thread, rand_r(&seed));
		compute();
		execl("/proc/self/exe", "burst_torture", "7", "exit", NULL);
		_exit(1);
	}
	expect_exit(child, 7);
}

/* As LeakSanitizer and crash handlers do. */
static void is_free_to_be_traced(void)
{
	for (int turn = 0; turn < TURNS; turn++) {
		char status[PAGE] = "";
		int file = open("/proc/thread-self/status", O_RDONLY);
		compute();
		EXPECT(read(file, status, sizeof(status) - 1) > 0 && strstr(status, "TracerPid:\t0\n"));
		close(file);
	}
	compute();
	EXPECT(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0);
}

static int faults;

static void *serve_faults(void *expected_thread)
{
	for (int turn = 0; turn < TURNS; turn++) {
		struct uffd_msg message;
		EXPECT(read(faults, &message, sizeof(message)) == sizeof(message));
		EXPECT(message.arg.pagefault.feat.ptid == (unsigned long)expected_thread);
		EXPECT(ioctl(faults, UFFDIO_ZEROPAGE,
		             &(struct uffdio_zeropage){{message.arg.pagefault.address, PAGE}}) == 0);
	}
	return NULL;
}

/* Only where the user may: a reader of its memory would show as the thread that faulted. */
static long faults_so_far(void)
{
	struct rusage usage;
	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_minflt + usage.ru_majflt;
}

/* A page that another process has faulted in for it costs it no fault. */
static void faults_its_own_file_in(void)
{
	char *page = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, open("/proc/self/exe", O_RDONLY), 0);
	for (long turn = 0; turn < TURNS; turn++) {
		EXPECT(madvise(page, PAGE, MADV_DONTNEED) == 0);
		long before = faults_so_far();
		compute();
		EXPECT(*(volatile char *)page == 0x7f && faults_so_far() > before);
	}
}

static void serves_its_own_page_faults(void)
{
	faults = (int)syscall(SYS_userfaultfd, 0);
	if (faults < 0 || ioctl(faults, UFFDIO_API, &(struct uffdio_api){UFFD_API, UFFD_FEATURE_THREAD_ID}) != 0)
		return;
	volatile char *pages =
		mmap(NULL, (size_t)TURNS * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct uffdio_register range = {{(unsigned long)pages, (size_t)TURNS * PAGE}, UFFDIO_REGISTER_MODE_MISSING};
	EXPECT(ioctl(faults, UFFDIO_REGISTER, &range) == 0);
	pthread_t thread = start(serve_faults, gettid());
	for (long turn = 0; turn < TURNS; turn++) {
		compute();
		EXPECT(pages[turn * PAGE] == 0);
	}
	pthread_join(thread, NULL);
}

static pid_t start_trial(void)
{
	static void (*const trials[])(void) = {
		long_writes,          waits_in_another_thread,    sleeps_in_a_sandbox,
		counts_its_signals,   finds_no_signal_pending,    execs_after_a_thread,
		is_free_to_be_traced, serves_its_own_page_faults, faults_its_own_file_in};
	size_t trial = rand_r(&seed) % COUNT_OF(trials);
	pid_t child = fork();
	if (child != 0)
		return child;
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	trials[trial]();
	_exit(0);
}

int main(int argc, char **argv)
{
	seed = (unsigned)atoi(argv[1]);
	if (argc > 2) {
		compute();
		return atoi(argv[1]);
	}
	signal(SIGUSR2, on_signal);
	while (!told_to_end) {
		pid_t first = start_trial(), second = start_trial();
		expect_exit(first, 0);
		expect_exit(second, 0);
		EXPECT(write(STDOUT_FILENO, ".", 1) == 1);
	}
}
