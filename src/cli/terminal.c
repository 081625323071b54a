#include "cli/terminal.h"

#include "base/clock.h"
#include "base/output_file.h"
#include "report/text.h"
#include "tui/screen.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

static const double first_progress_delay = 0.5, progress_interval = 0.1;

static volatile sig_atomic_t pipe_was_closed, pager_process;

/* The pager has the terminal until it ends, so the shell must not get it back sooner. */
static void wait_for_pager(void)
{
	if (!pager_process)
		return;
	close(STDOUT_FILENO);
	signal(SIGINT, SIG_IGN);
	waitpid(pager_process, NULL, 0);
}

static void on_interrupt_while_paging(int number)
{
	wait_for_pager();
	signal(number, SIG_DFL);
	raise(number);
}

static _Noreturn void fail_at_once(const char *message)
{
	/* NOLINTNEXTLINE(bugprone-signal-handler): it calls only strlen(), write() and tcsetattr(), which are safe. */
	screen_abandon();
	wait_for_pager();
	__attribute__((unused)) ssize_t written = write(STDERR_FILENO, message, strlen(message));
	_exit(EXIT_FAILED);
}

static void on_exhausted_memory(void)
{
	fail_at_once("hotfield: error: out of memory\n  use fewer threads (-j 1), or raise the memory limit\n");
}

static void on_lost_mapping(__attribute__((unused)) int number)
{
	fail_at_once("hotfield: error: a recording or binary shrank or became unreadable while it was being read\n"
	             "  wait until whatever writes it has finished, then try again\n");
}

/* The write then fails with an errno. A handler, unlike SIG_IGN, is not passed on to the programs that we start. */
static void on_refused_write(int number)
{
	if (number == SIGPIPE)
		pipe_was_closed = true;
}

static void catch_unless_ignored(int number, void (*handler)(int))
{
	if (signal(number, handler) == SIG_IGN)
		signal(number, SIG_IGN);
}

void terminal_open(struct terminal *terminal)
{
	static char message_buffer[BUFSIZ];
	setvbuf(stderr, message_buffer, _IOLBF, sizeof(message_buffer));
	memory_on_exhaustion(on_exhausted_memory);
	signal(SIGBUS, on_lost_mapping);
	catch_unless_ignored(SIGPIPE, on_refused_write);
	catch_unless_ignored(SIGXFSZ, on_refused_write);
	*terminal = (struct terminal){.next_progress_time = seconds_now() + first_progress_delay};
	terminal_configure(terminal, &(struct common_settings){0});
}

static bool is_capable_terminal(int descriptor)
{
	const char *kind = getenv("TERM");
	return isatty(descriptor) && !(kind && strcmp(kind, "dumb") == 0);
}

static bool wants_colour(enum colour_choice choice, int descriptor)
{
	const char *no_colour = getenv("NO_COLOR");
	if (choice != COLOUR_AUTO)
		return choice == COLOUR_ALWAYS;
	return !(no_colour && *no_colour) && is_capable_terminal(descriptor);
}

void terminal_configure(struct terminal *terminal, const struct common_settings *settings)
{
	terminal->colours_output = wants_colour(settings->colour, STDOUT_FILENO);
	terminal->colours_messages = wants_colour(settings->colour, STDERR_FILENO);
	terminal->may_page = !settings->no_pager && is_capable_terminal(STDOUT_FILENO);
}

static void hide_progress(struct terminal *terminal)
{
	if (terminal->progress_is_visible)
		dprintf(STDERR_FILENO, "\r\033[K");
	terminal->progress_is_visible = false;
}

static void show_progress(void *context, const char *task, size_t done, size_t total)
{
	struct terminal *terminal = context;
	if (terminal->output_started || (total && done >= total)) {
		hide_progress(terminal);
		return;
	}
	double now = seconds_now();
	if (now < terminal->next_progress_time)
		return;
	terminal->next_progress_time = now + progress_interval;
	terminal->progress_is_visible = true;
	AUTO_FREE char *escaped = text_escaped(task);
	if (total)
		dprintf(STDERR_FILENO, "\r%s: %.0f%%\033[K", escaped, percent_of((double)done, (double)total));
	else
		dprintf(STDERR_FILENO, "\r%s: %zu\033[K", escaped, done);
}

struct progress terminal_progress(struct terminal *terminal)
{
	return (struct progress){is_capable_terminal(STDERR_FILENO) ? show_progress : NULL, terminal};
}

/* Standard output becomes a pipe to the pager. A pager that cannot start leaves the output to cat. */
static void start_pager(void)
{
	const char *pager = getenv("PAGER") ? getenv("PAGER") : "less 2>/dev/null";
	int ends[2];
	if (!pager[strspn(pager, " ")] || pipe2(ends, O_CLOEXEC) != 0)
		return;
	AUTO_FREE char *script =
		string_format("trap : INT; export LESS=\"${LESS-FRSX}\"\n%s\n[ $? != 127 ] || exec cat", pager);
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
	pid_t shell;
	if (!posix_spawn(&shell, "/bin/sh", &actions, NULL, (char *[]){"sh", "-c", script, NULL}, environ)) {
		pager_process = shell;
		dup2(ends[1], STDOUT_FILENO);
	}
	posix_spawn_file_actions_destroy(&actions);
	close(ends[0]);
	close(ends[1]);
	catch_unless_ignored(SIGINT, on_interrupt_while_paging);
}

FILE *invocation_output(struct invocation *invocation)
{
	static char output_buffer[1 << 16];
	struct terminal *terminal = invocation->terminal;
	if (terminal->output_started)
		return stdout;
	terminal->output_started = true;
	hide_progress(terminal);
	if (terminal->may_page)
		start_pager();
	if (!isatty(STDOUT_FILENO))
		setvbuf(stdout, output_buffer, _IOFBF, sizeof(output_buffer));
	return stdout;
}

bool invocation_wants_colour(const struct invocation *invocation)
{
	return invocation->terminal->colours_output;
}

struct error *terminal_close(struct terminal *terminal)
{
	hide_progress(terminal);
	if (!pager_process) {
		errno = pipe_was_closed ? EPIPE : errno;
		return output_flush(&(struct output_file){stdout, "-"});
	}
	/* Leaving the pager early is no failure, and Ctrl-C in it is the pager's own. */
	fflush(stdout);
	wait_for_pager();
	return NULL;
}

static void show_message(struct terminal *terminal, enum colour colour, const char *label, const char *text)
{
	hide_progress(terminal);
	fputs("hotfield: ", stderr);
	text_colour(stderr, terminal->colours_messages, colour);
	fprintf(stderr, "%s:", label);
	text_colour(stderr, terminal->colours_messages, COLOUR_PLAIN);
	/* Later lines are indented, so that a newline in a name cannot pass for a new message. */
	const char *rest = strchrnul(text, '\n');
	text_line(stderr, " %.*s", (int)(rest - text), text);
	text_lines(stderr, "  ", rest + (*rest == '\n'));
}

void terminal_show_error(struct terminal *terminal, struct error *error)
{
	show_message(terminal, COLOUR_RED, "error", error->message);
	if (error->cure)
		text_lines(stderr, "  ", error->cure);
	error_free(error);
}

static void show_notice(void *terminal, const struct notice *notice)
{
	bool is_note = notice->level == NOTICE_NOTE;
	show_message(terminal, is_note ? COLOUR_BLUE : COLOUR_YELLOW, is_note ? "note" : "warning", notice->text);
}

void invocation_show_notices(struct invocation *invocation)
{
	notices_drain(invocation->notices, show_notice, invocation->terminal);
}
