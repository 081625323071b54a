#include "record/bursts/thread_stop.h"

#include "base/input_file.h"
#include "record/events/perf_event.h"
#include "record/system_file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
	/* glibc lets no thread block or wait for this signal, and its handler ignores any that the process did not
	   send. */
	GLIBC_SETXID_SIGNAL = 33,
	PATIENCE_NANOSECONDS = 2000000,
	WAITS_LIMIT = 250,
	OWN_SIGNALS_LIMIT = 64,
};

struct thread_status {
	bool is_running;
	uint64_t pending, blocked, caught;
};

struct stopper {
	pid_t tid;
	int signal; /* 0 for a thread that blocks them all. */
	int trigger;
	unsigned own_signals_left; /* How many of the program's signals the trigger may yet outlast. */
	uint64_t delay;
	timer_t patience;
};

static bool has_signal(uint64_t set, int signal)
{
	return signal && (set >> (signal - 1) & 1);
}

static struct thread_status read_status(pid_t tid)
{
	AUTO_FREE char *text = system_file_text("/proc/%d/task/%d/status", tid, tid);
	return (struct thread_status){
		.is_running = *status_field(text, "State") == 'R',
		.pending = strtoull(status_field(text, "SigPnd"), NULL, 16),
		.blocked = strtoull(status_field(text, "SigBlk"), NULL, 16),
		.caught = strtoull(status_field(text, "SigCgt"), NULL, 16),
	};
}

/* It would reach the program only if the recorder were killed, so it must do no harm there. */
static int harmless_signal(struct thread_status status)
{
	static const int ignored_by_default[] = {SIGWINCH, SIGURG};
	if (has_signal(status.caught & ~status.blocked, GLIBC_SETXID_SIGNAL))
		return GLIBC_SETXID_SIGNAL;
	for (size_t index = 0; index < COUNT_OF(ignored_by_default); index++)
		if (!has_signal(status.blocked | status.caught, ignored_by_default[index]))
			return ignored_by_default[index];
	return has_signal(status.blocked, SIGWINCH) ? 0 : SIGWINCH;
}

/* A handler may block our signal, and one of the program's own would then merge with it and be lost. */
static bool is_safe_in_handlers(struct thread_status status, int signal)
{
	return signal == GLIBC_SETXID_SIGNAL || (signal && !has_signal(status.caught, signal));
}

static bool arm(struct stopper *stopper)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = stopper->delay,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
	int trigger = stopper->trigger = perf_event_open(&attr, stopper->tid, -1, -1);
	/* As late as can be, since the thread may change its mask at any time. */
	struct thread_status status = read_status(stopper->tid);
	stopper->signal = harmless_signal(status);
	stopper->own_signals_left = is_safe_in_handlers(status, stopper->signal) ? OWN_SIGNALS_LIMIT : 0;
	if (!stopper->signal)
		return status.is_running && ptrace(PTRACE_INTERRUPT, stopper->tid, 0, 0) == 0;
	return trigger >= 0 && fcntl(trigger, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, stopper->tid}) == 0 &&
	       fcntl(trigger, F_SETSIG, stopper->signal) == 0 && fcntl(trigger, F_SETFL, O_ASYNC) == 0 &&
	       ioctl(trigger, PERF_EVENT_IOC_REFRESH, 1) == 0;
}

static void disarm(struct stopper *stopper)
{
	close_descriptor(&stopper->trigger);
	stopper->trigger = -1;
}

/* The stop is left unread, so that a signal of the program's own is still delivered if the recorder dies. */
static bool await_stop(int options, siginfo_t *stop)
{
	*stop = (siginfo_t){0};
	return waitid(P_ALL, 0, stop, WEXITED | WSTOPPED | WNOWAIT | __WALL | __WNOTHREAD | options) == 0 &&
	       stop->si_pid;
}

static bool signal_is_pending(const struct stopper *stopper)
{
	return has_signal(read_status(stopper->tid).pending, stopper->signal);
}

static bool waits_for_cpu(const struct stopper *stopper)
{
	uint64_t ran;
	return read(stopper->trigger, &ran, sizeof(ran)) == sizeof(ran) && ran < stopper->delay &&
	       read_status(stopper->tid).is_running;
}

/* A thread that waits for a CPU is worth waiting for; one that has blocked is not, unless the trigger has fired. */
static bool next_stop(struct stopper *stopper, siginfo_t *stop)
{
	for (int waits = 0; waits < WAITS_LIMIT; waits++) {
		if (await_stop(0, stop))
			return stop->si_code == CLD_TRAPPED;
		if (errno != EINTR)
			return false;
		if (!stopper->signal || waits_for_cpu(stopper))
			continue;
		disarm(stopper);
		if (!signal_is_pending(stopper))
			break;
	}
	return await_stop(WNOHANG, stop) && stop->si_code == CLD_TRAPPED;
}

static bool is_our_stop(const struct stopper *stopper, const siginfo_t *stop)
{
	siginfo_t sent;
	if (!stopper->signal)
		return stop->si_status == (PTRACE_EVENT_STOP << 8 | SIGTRAP);
	return stop->si_status == stopper->signal && ptrace(PTRACE_GETSIGINFO, stop->si_pid, 0, &sent) == 0 &&
	       (sent.si_code == POLL_HUP || sent.si_code == POLL_IN);
}

static bool stops_process(int signal)
{
	return signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

/* Passes on a stop that is the program's own business. True if the thread is still traced, for our signal. */
static bool pass_on(struct stopper *stopper, const siginfo_t *stop)
{
	int signal = stop->si_status & 0xff;
	bool is_delivery = stop->si_status == signal;
	bool stays_armed = is_delivery && !stops_process(signal) && stopper->own_signals_left && stopper->trigger >= 0;
	if (stays_armed)
		stopper->own_signals_left--;
	else
		disarm(stopper);
	/* Even a signal that it ignores wakes a traced thread. */
	if (!stops_process(signal))
		thread_undo_interruption(stop->si_pid);
	bool stays = stays_armed || (!stops_process(signal) && signal_is_pending(stopper));
	ptrace(stays ? PTRACE_CONT : PTRACE_DETACH, stop->si_pid, 0, (long)(is_delivery ? signal : 0));
	return stays;
}

static enum stop_result catch_thread(struct stopper *stopper, struct thread_state *state)
{
	siginfo_t stop;
	while (next_stop(stopper, &stop)) {
		if (!is_our_stop(stopper, &stop)) {
			if (pass_on(stopper, &stop))
				continue;
			return STOP_SIGNALLED;
		}
		pid_t tid = stop.si_pid;
		/* Reading the stop takes the signal away for good. */
		waitid(P_PID, (id_t)tid, &stop, WSTOPPED | WNOHANG | __WALL | __WNOTHREAD);
		if (tid == stopper->tid && thread_state_read(tid, state))
			return STOP_HELD;
		thread_undo_interruption(tid);
		thread_release(tid);
		break;
	}
	return STOP_MISSED;
}

enum stop_result thread_stop(pid_t tid, uint64_t delay, struct thread_state *state)
{
	if (!read_status(tid).is_running)
		return STOP_MISSED;
	struct stopper stopper = {tid, .trigger = -1, .delay = delay};
	struct sigevent alarm = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM, ._sigev_un._tid = gettid()};
	struct timespec interval = {.tv_nsec = PATIENCE_NANOSECONDS};
	if (timer_create(CLOCK_MONOTONIC, &alarm, &stopper.patience) != 0)
		return STOP_MISSED;
	timer_settime(stopper.patience, 0, &(struct itimerspec){interval, interval}, NULL);
	enum stop_result result = STOP_MISSED;
	if (ptrace(PTRACE_SEIZE, tid, 0, 0) != 0)
		result = errno == EPERM ? STOP_FORBIDDEN : STOP_MISSED;
	else if (arm(&stopper))
		result = catch_thread(&stopper, state);
	disarm(&stopper);
	timer_delete(stopper.patience);
	return result;
}

void thread_release(pid_t tid)
{
	ptrace(PTRACE_DETACH, tid, 0, 0);
}
