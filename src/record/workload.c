#include "record/workload.h"

#include "base/input_file.h"

#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHECK_MILLISECONDS = 10, CTRL_C_GRACE_MILLISECONDS = 1000, TERMINATION_MILLISECONDS = 5000 };

static _Noreturn void run_child(const struct workload *workload, int channel, bool output_to_stderr)
{
	char go;
	close(workload->channel);
	if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) != 1)
		_exit(EXIT_FAILURE);
	if (output_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	sigaction(SIGCHLD, &workload->earlier_child_action, NULL);
	sigprocmask(SIG_SETMASK, &workload->earlier_mask, NULL);
	for (char *const *variable = workload->variables; variable && *variable; variable++)
		putenv(*variable);
	execvp(workload->command[0], workload->command);
	int errnum = errno;
	send(channel, &errnum, sizeof(errnum), MSG_NOSIGNAL);
	_exit(EXIT_FAILURE);
}

static void take_signals(struct workload *workload)
{
	sigset_t watched;
	struct sigaction hangup;
	sigemptyset(&watched);
	sigaddset(&watched, SIGINT);
	sigaddset(&watched, SIGTERM);
	sigaddset(&watched, SIGCHLD);
	sigaction(SIGHUP, NULL, &hangup);
	if (hangup.sa_handler != SIG_IGN)
		sigaddset(&watched, SIGHUP);
	struct sigaction exits_only = {.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP};
	sigaction(SIGCHLD, &exits_only, &workload->earlier_child_action);
	pthread_sigmask(SIG_BLOCK, &watched, &workload->earlier_mask);
	workload->watched = watched;
	workload->signals = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
}

struct error *workload_prepare(char *const *command, char *const *variables, bool output_to_stderr,
                               struct workload *workload)
{
	*workload = (struct workload){command, variables, .channel = -1};
	take_signals(workload);
	if (workload->signals < 0)
		return error_system(errno, "cannot watch for signals");
	if (!command)
		return NULL;
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return error_system(errno, "cannot run %s", command[0]);
	AUTO_CLOSE int child_end = ends[1];
	workload->channel = ends[0];
	pid_t child = fork();
	if (child < 0)
		return error_system(errno, "cannot run %s", command[0]);
	if (child == 0)
		run_child(workload, child_end, output_to_stderr);
	workload->pid = child;
	return NULL;
}

void workload_watch_for_new_file(struct workload *workload)
{
	sigaddset(&workload->watched, SIGUSR2);
	pthread_sigmask(SIG_BLOCK, &workload->watched, NULL);
	signalfd(workload->signals, &workload->watched, 0);
	/* One that comes once the recording has ended must not end the process. */
	signal(SIGUSR2, SIG_IGN);
}

struct error *workload_start(struct workload *workload)
{
	int errnum = 0;
	if (!workload->command)
		return NULL;
	if (send(workload->channel, "", 1, MSG_NOSIGNAL) < 0 ||
	    TEMP_FAILURE_RETRY(read(workload->channel, &errnum, sizeof(errnum))) < 0)
		errnum = errno;
	if (!errnum)
		return NULL;
	struct error *error = error_system(errnum, "cannot run %s", workload->command[0]);
	if (!strchr(workload->command[0], '/') && access(workload->command[0], X_OK) == 0)
		return error_cure(error, "write ./%s for a program in this folder", workload->command[0]);
	return error;
}

static void reap(struct workload *workload)
{
	siginfo_t child = {0};
	if (!workload->pid || waitid(P_PID, (id_t)workload->pid, &child, WEXITED | WNOHANG) != 0 || !child.si_pid)
		return;
	workload->exit_status = child.si_code == CLD_EXITED ? child.si_status : 128 + child.si_status;
	workload->pid = 0;
}

bool workload_check(struct workload *workload)
{
	reap(workload);
	struct signalfd_siginfo signal;
	while (read(workload->signals, &signal, sizeof(signal)) == sizeof(signal)) {
		if (signal.ssi_signo == SIGCHLD) {
			reap(workload);
			continue;
		}
		if (signal.ssi_signo == SIGUSR2) {
			workload->asks_for_new_file = true;
			continue;
		}
		workload->interrupted = true;
		workload->interrupted_by_terminal = signal.ssi_code == SI_KERNEL;
	}
	return workload->interrupted || (workload->command && !workload->pid);
}

static void await_exit(struct workload *workload, int milliseconds)
{
	for (; workload->pid && milliseconds > 0; milliseconds -= CHECK_MILLISECONDS) {
		poll(&(struct pollfd){.fd = workload->signals, .events = POLLIN}, 1, CHECK_MILLISECONDS);
		workload_check(workload);
	}
}

void workload_end(struct workload *workload)
{
	close_descriptor(&workload->channel);
	/* The terminal has sent Ctrl-C to the command too, which may be tidying up. */
	if (workload->interrupted_by_terminal)
		await_exit(workload, CTRL_C_GRACE_MILLISECONDS);
	if (workload->pid)
		kill(workload->pid, SIGTERM);
	await_exit(workload, TERMINATION_MILLISECONDS);
	workload_check(workload);
	close_descriptor(&workload->signals);
	sigaction(SIGCHLD, &workload->earlier_child_action, NULL);
	pthread_sigmask(SIG_SETMASK, &workload->earlier_mask, NULL);
}
