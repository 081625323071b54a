#include "tune/children.h"

#include "base/clock.h"
#include "tune/descendants.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* A named process may be reaped by its parent, so its clock is read while it lives. That loses at most this much. */
static const double watch_interval = 0.005;
/* Between SIGTERM and SIGKILL: time for a compiler or a server to remove its files. */
static const double grace_seconds = 1;

void children_adopt(struct children *children)
{
	*children = (struct children){0};
	sigemptyset(&children->awaited);
	static const int always[] = {SIGCHLD, SIGINT, SIGTERM, SIGQUIT};
	for (size_t i = 0; i < COUNT_OF(always); i++)
		sigaddset(&children->awaited, always[i]);
	struct sigaction on_hangup;
	if (sigaction(SIGHUP, NULL, &on_hangup) == 0 && on_hangup.sa_handler != SIG_IGN)
		sigaddset(&children->awaited, SIGHUP);
	sigprocmask(SIG_BLOCK, &children->awaited, &children->earlier_mask);
	sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &children->earlier_child_action);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
}

static void await_signal(struct children *children, double seconds)
{
	seconds = fmin(fmax(seconds, 0), 1);
	struct timespec limit = timespec_of(seconds);
	for (int number; (number = sigtimedwait(&children->awaited, NULL, &limit)) > 0; limit = (struct timespec){0})
		if (number != SIGCHLD)
			children->interruption = number;
}

bool children_interrupted(struct children *children)
{
	await_signal(children, 0);
	return children->interruption != 0;
}

void children_release(struct children *children)
{
	await_signal(children, 0);
	prctl(PR_SET_CHILD_SUBREAPER, 0);
	sigaction(SIGCHLD, &children->earlier_child_action, NULL);
	sigprocmask(SIG_SETMASK, &children->earlier_mask, NULL);
}

static bool open_as(int descriptor, const char *path, int flags)
{
	int opened = open(path, flags, 0600);
	return opened == descriptor || (opened >= 0 && dup2(opened, descriptor) >= 0 && close(opened) == 0);
}

/* Its own process group keeps a script's `kill 0` from us. A new session would also give it a scheduling group of its
 * own, and undo `nice`. */
static _Noreturn void become(const struct children *children, const struct child_request *request, int report)
{
	const int writing = O_WRONLY | O_CREAT | O_TRUNC;
	setpgid(0, 0);
	/* Or a prompt for a password would stop it until the deadline. */
	int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);
	if (terminal >= 0)
		ioctl(terminal, TIOCNOTTY);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	sigprocmask(SIG_SETMASK, &children->earlier_mask, NULL);
	environ = (char **)request->environment;
	if (open_as(STDIN_FILENO, request->input, O_RDONLY) &&
	    lseek(STDIN_FILENO, request->input_offset, SEEK_SET) >= 0 &&
	    open_as(STDOUT_FILENO, request->output, writing) &&
	    (request->errors ? open_as(STDERR_FILENO, request->errors, writing)
	                     : dup2(STDOUT_FILENO, STDERR_FILENO) >= 0) &&
	    chdir(request->folder) == 0)
		execvp(request->command[0], request->command);
	__attribute__((unused)) ssize_t written = write(report, &errno, sizeof(errno));
	_exit(1);
}

static struct error *start(const struct children *children, const struct child_request *request, pid_t *pid)
{
	int ends[2], failure = 0;
	if (pipe2(ends, O_CLOEXEC) != 0)
		return error_system(errno, "cannot start '%s'", request->command[0]);
	*pid = fork();
	if (*pid == 0)
		become(children, request, ends[1]);
	failure = *pid < 0 ? errno : 0;
	close(ends[1]);
	if (*pid > 0 && read(ends[0], &failure, sizeof(failure)) > 0)
		waitpid(*pid, NULL, 0);
	close(ends[0]);
	return failure ? error_system(failure, "cannot start '%s'", request->command[0]) : NULL;
}

static double seconds_in(struct timeval time)
{
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

struct running {
	pid_t command; /* 0 once it has ended. */
	double started_at;
	struct descendants descendants;
	struct child_result *result;
};

static void reap(struct running *running)
{
	struct child_result *result = running->result;
	struct rusage usage;
	int status;
	for (pid_t pid; (pid = wait4(-1, &status, WNOHANG, &usage)) > 0;) {
		result->cpu_seconds += seconds_in(usage.ru_utime) + seconds_in(usage.ru_stime);
		result->peak_bytes = fmax(result->peak_bytes, 1024.0 * (double)usage.ru_maxrss);
		if (pid == running->command) {
			result->status = status;
			result->wall_seconds = seconds_now() - running->started_at;
			running->command = 0;
		}
	}
}

static void end_the_rest(struct children *children, struct running *running)
{
	double kill_at = seconds_now() + grace_seconds;
	for (int number = SIGTERM; descendants_signal(&running->descendants, number);
	     number = seconds_now() < kill_at ? 0 : SIGKILL) {
		await_signal(children, watch_interval);
		reap(running);
	}
	reap(running);
}

struct error *children_run(struct children *children, const struct child_request *request, struct child_result *result)
{
	*result = (struct child_result){0};
	struct running running = {.result = result};
	descendants_start(&running.descendants, request->process_name);
	running.started_at = seconds_now();
	struct error *error = start(children, request, &running.command);
	while (!error && running.command && !result->was_stopped) {
		await_signal(children, request->process_name ? watch_interval : request->deadline - seconds_now());
		descendants_watch(&running.descendants);
		reap(&running);
		result->was_stopped = running.command && (children->interruption || seconds_now() >= request->deadline);
	}
	end_the_rest(children, &running);
	if (request->process_name)
		descendants_usage(&running.descendants, &result->cpu_seconds, &result->peak_bytes);
	descendants_free(&running.descendants);
	return error;
}

char *status_text(int status)
{
	if (WIFEXITED(status))
		return string_format("exited with status %d", WEXITSTATUS(status));
	return string_format("was killed by signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
}
