#include "base/input_file.h"
#include "base/output_file.h"
#include "cli/held_output.h"
#include "cli/profile_options.h"
#include "cli/record_options.h"
#include "cli/terminal.h"
#include "profile/saved.h"
#include "report/event_summary.h"
#include "report/text/histogram_table.h"
#include "tui/browser.h"
#include "tui/screen.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* A fading window holds about six seconds' weight, so this rate still tells shares apart to a percent. */
#define USUAL_FREQUENCY "1000"

/* Analysing a large binary may take far longer, and nobody who has quit wants the result. */
static const double seconds_to_stop = 0.5;

struct top_settings {
	struct record_settings record;
	struct profile_settings profile;
	string_list sort;
	const char *output;
	double delay;
	uint64_t entries, iterations;
	bool stdio, tui;
};

/* The recorder runs in a process of its own, since it takes over the signals. */
struct recorder {
	pid_t pid;
	int samples;
	struct held_output messages; /* With the command's output; no file unless that would reach the browser. */
};

static volatile sig_atomic_t recorder_to_end;

static void end_recorder(__attribute__((unused)) int number)
{
	if (recorder_to_end)
		kill(recorder_to_end, SIGTERM);
}

static _Noreturn void be_recorder(struct invocation *invocation, const struct top_settings *settings,
                                  const struct recorder *recorder, int samples)
{
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	dup2(samples, STDOUT_FILENO);
	if (!settings->stdio)
		dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	if (recorder->messages.file)
		dup2(fileno(recorder->messages.file), STDERR_FILENO);
	close(recorder->samples);
	struct record_summary summary = {0};
	struct error *error = record_as_asked(invocation, &settings->record, "-", &summary);
	invocation_show_notices(invocation);
	int status = !error ? summary.exit_status : invocation->exit_code == EXIT_USAGE ? EXIT_USAGE : EXIT_FAILED;
	if (error)
		terminal_show_error(invocation->terminal, error);
	fflush(stderr);
	_exit(status);
}

static struct error *start_recorder(struct invocation *invocation, const struct top_settings *settings,
                                    struct recorder *recorder)
{
	int ends[2];
	if (!settings->stdio && isatty(STDERR_FILENO))
		TRY(held_output_open(&recorder->messages));
	if (pipe2(ends, O_CLOEXEC) != 0)
		return error_system(errno, "cannot start the recorder");
	AUTO_CLOSE int written_end = ends[1];
	recorder->samples = ends[0];
	recorder->pid = fork();
	if (recorder->pid < 0)
		return error_system(errno, "cannot start the recorder");
	if (!recorder->pid)
		be_recorder(invocation, settings, recorder, written_end);
	if (recorder->messages.file)
		held_output_start_trimming(&recorder->messages);
	recorder_to_end = recorder->pid;
	signal(SIGINT, end_recorder);
	signal(SIGTERM, end_recorder);
	if (signal(SIGHUP, end_recorder) == SIG_IGN)
		signal(SIGHUP, SIG_IGN);
	return NULL;
}

/* Returns its exit status. */
static int finish_recorder(struct recorder *recorder)
{
	int status = 0;
	recorder_to_end = 0;
	TEMP_FAILURE_RETRY(waitpid(recorder->pid, &status, 0));
	if (recorder->messages.file)
		held_output_release(&recorder->messages);
	return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_OK;
}

static void write_tables(const struct top_settings *settings, const struct histogram_options *options,
                         const struct selected *selected, bool colour)
{
	VEC_EACH (slice, &selected->events) {
		if (!slice->total.samples && slice != selected->events.items)
			continue;
		AUTO_HISTOGRAM struct histogram histogram = histogram_build(slice, options);
		histogram_order(&histogram, false, 0);
		histogram.shown.count = MIN(histogram.shown.count, settings->entries);
		event_write_header(stdout, slice);
		fputs("#\n", stdout);
		table_write(stdout, &histogram, &(struct table_style){.colour = colour});
		fputc('\n', stdout);
	}
	fflush(stdout);
}

static void print_each_round(struct invocation *invocation, const struct top_settings *settings,
                             const struct histogram_options *options, const struct selection *selection,
                             struct live *live)
{
	struct live_view view;
	for (uint64_t round = 0;
	     (!settings->iterations || round < settings->iterations) && !ferror(stdout) && live_wait(live, &view);
	     round++) {
		AUTO_SELECTED struct selected *selected = select_samples(view.profile, selection);
		profile_repeat_remarks(view.profile, invocation->notices);
		invocation_show_notices(invocation);
		write_tables(settings, options, selected, invocation_wants_colour(invocation));
	}
}

static struct error *save_recent(struct live *live, struct output_file *output)
{
	struct live_view view;
	live_pause(live);
	if (!live_wait(live, &view))
		return NULL;
	TRY(profile_write(view.profile, output->stream));
	return output_commit(output);
}

static struct error *check_settings(struct invocation *invocation, struct top_settings *settings,
                                    struct sort_keys *keys)
{
	struct record_settings *record = &settings->record;
	if (settings->delay < 0.1 || settings->delay > 3600)
		return usage_error(invocation, "--delay: %g is not from 0.1 to 3600 seconds", settings->delay);
	TRY(refuse_together(invocation, "tui", (const char *const[]){"stdio", NULL}));
	static const char *const about_tables[] = {"sort", "entries", "iterations"};
	for (size_t i = 0; !settings->stdio && i < COUNT_OF(about_tables); i++)
		if (invocation_was_given(invocation, about_tables[i]))
			return usage_error(invocation, "--%s goes only with --stdio", about_tables[i]);
	VEC_EACH (name, &settings->sort) {
		if (!dimension_named(*name))
			return unknown_word_error(invocation, "sort key", *name, dimension_names);
		sort_keys_add(keys, dimension_named(*name));
	}
	*keys = keys->count ? *keys : sort_keys_of("typeoff");
	record->whole_system |= !invocation->operands.count && !record->processes.count && !record->threads.count;
	record->frequency = record->frequency || record->period ? record->frequency : USUAL_FREQUENCY;
	record->quiet = true;
	record->cache_folder = settings->profile.search.cache_folder;
	return settings->stdio ? NULL : screen_check();
}

static struct error *run_top(struct invocation *invocation, void *given)
{
	struct top_settings *settings = given;
	struct histogram_options table = {.keys.count = 0};
	TRY(check_settings(invocation, settings, &table.keys));
	AUTO_OUTPUT struct output_file output = {0};
	if (settings->output)
		TRY(open_output(invocation, settings->output, FILE_SAVED_PROFILE, &output));
	struct selection selection = {.wants.stack_options.inlines = true,
	                              .time_quantum = (uint64_t)(settings->delay * 1e9)};
	struct profile_wants browsed = {.layouts = true, .owners = true, .stacks = true};
	struct profile_wants wants =
		wants_joined(selection.wants, settings->stdio ? sort_keys_wants(&table.keys) : browsed);
	selection.wants = settings->stdio ? wants : selection.wants;

	struct recorder recorder = {0};
	TRY(start_recorder(invocation, settings, &recorder));
	struct workers workers = {invocation->workers.count};
	struct live_options options = {recorder.samples, settings->delay};
	options.ingest = ingest_options_from(invocation, &settings->profile, wants, selection.samples);
	options.ingest.workers = &workers;
	struct live *live = live_start(&options);
	struct error *error = NULL;
	if (settings->stdio)
		print_each_round(invocation, settings, &table, &selection, live);
	else
		error = browse(
			&(struct browser_options){"top", selection, invocation_wants_colour(invocation), .live = live});
	bool found_nothing = live_has_failed(live);
	end_recorder(0);
	if (!error && settings->output)
		error = save_recent(live, &output);
	invocation->exit_code = finish_recorder(&recorder);
	if (!error && !settings->output && !live_stops_within(live, seconds_to_stop) && !ferror(stdout))
		_exit(invocation->exit_code);
	struct error *of_analysis = live_stop(live);
	close(recorder.samples);
	if (found_nothing && !of_analysis && !invocation->exit_code)
		notices_add(invocation->notices, NOTICE_NOTE, "the recording ended, and had no recent samples to show");
	if (error)
		error_free(of_analysis);
	return error ? error : of_analysis;
}

#define SETTING(member) offsetof(struct top_settings, member)
static const struct command_option options[] = {
	{"delay", 'd', OPTION_NUMBER, SETTING(delay), "SECONDS", "Refresh this often (default: 1)"},
	{"stdio", 0, OPTION_FLAG, SETTING(stdio), NULL, "Print a table at each refresh, in place of the browser"},
	{"tui", 0, OPTION_FLAG, SETTING(tui)},
	{"sort", 's', OPTION_LIST, SETTING(sort), "KEYS", "With --stdio: what to group by (default: typeoff)",
         dimension_names},
	{"entries", 'E', OPTION_COUNT, SETTING(entries), "N", "With --stdio: the rows of a table (default: 20)"},
	{"iterations", 0, OPTION_COUNT, SETTING(iterations), "N", "With --stdio: end after so many refreshes"},
	{"output", 'o', OPTION_PATH, SETTING(output), "FILE", "At the end, save the recent samples' profile here"},
	{.kind = OPTION_GROUP, .offset = SETTING(record), .group = sampling_options},
	{.kind = OPTION_GROUP, .offset = SETTING(profile), .group = profile_analysis_group},
	{0},
};

const struct command top_command = {
	.name = "top",
	.summary = "Watch the hot types and fields of a running program",
	.operands = "[--] [COMMAND [ARG...]]",
	.description =
		"The browser of 'hotfield report --tui', on a live recording of a process, a command, or without "
		"either the whole system. Older samples fade. In it, p pauses, w saves and ? lists the keys.",
	.examples = "hotfield top -p 1234\n"
		    "# With callers\n"
		    "hotfield top --call-graph dwarf -- ./server\n"
		    "# As text, every five seconds\n"
		    "hotfield top --stdio -d 5 -s typeoff,sym -p 1234\n",
	.options = options,
	.defaults = &(const struct top_settings){.delay = 1, .entries = 20},
	.settings_size = sizeof(struct top_settings),
	.options_end_at_operand = true,
	.run = run_top,
};
