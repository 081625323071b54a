#include "base/memory_stream.h"
#include "cli/terminal.h"
#include "report/text.h"
#include "report/views/tune_view.h"

#include <math.h>
#include <unistd.h>

struct tune_settings {
	const char *build, *check, *out, *process;
	double budget;
	int measure, format;
	string_list skipped;
};

static void say(void *context, double seconds, const char *text)
{
	struct invocation *invocation = context;
	struct progress progress = invocation->workers.progress;
	if (progress.show)
		progress.show(progress.context, "", 1, 1);
	invocation_show_notices(invocation);
	text_line(stderr, "[%2d:%02d] %s", (int)seconds / 60, (int)seconds % 60, text);
}

static struct error *read_skipped(struct invocation *invocation, const string_list *names, bool *skips)
{
	VEC_EACH (name, names) {
		size_t kind = 0;
		while (remedy_names[kind] && strcmp(remedy_names[kind], *name) != 0)
			kind++;
		if (!remedy_names[kind])
			return unknown_word_error(invocation, "remedy", *name, remedy_names);
		skips[kind] = true;
	}
	return NULL;
}

static struct error *check_settings(struct invocation *invocation, const struct tune_settings *settings)
{
	if (!invocation->operands.count)
		return error_cure(usage_error(invocation, "there is no workload to time"),
		                  "name it last: hotfield tune --build make -- ./program input");
	if (!(settings->budget > 0) || !isfinite(settings->budget))
		return usage_error(invocation, "--budget must be a number of seconds above 0");
	if (settings->process && settings->measure == MEASURE_WALL)
		return usage_error(invocation,
		                   "--process selects whose CPU time counts, so it takes no --measure=wall");
	if ((settings->build && !*settings->build) || (settings->check && !*settings->check))
		return usage_error(invocation, "--%s is empty",
		                   settings->build && !*settings->build ? "build" : "check");
	return NULL;
}

static struct error *keep_report(const struct tuning *tuning)
{
	struct memory_stream written;
	tuning_write_text(memory_stream_open(&written), tuning);
	AUTO_FREE char *text = memory_stream_close(&written);
	return tuning_write_file(tuning, "report.txt", text, written.size);
}

static struct error *run_tune(struct invocation *invocation, void *given)
{
	const struct tune_settings *settings = given;
	TRY(check_settings(invocation, settings));
	char **workload = ARENA_NEW(&invocation->arena, char *, invocation->operands.count + 1);
	memcpy((void *)workload, (const void *)invocation->operands.items,
	       invocation->operands.count * sizeof(*workload));
	struct tune_request request = {
		.build = settings->build,
		.check = settings->check,
		.workload = workload,
		.budget_seconds = settings->budget,
		.measure = (enum measure)settings->measure,
		.process_name = settings->process ? basename(settings->process) : NULL,
		.out = settings->out,
		.notices = invocation->notices,
		.say = say,
		.context = invocation,
		.progress = invocation->workers.progress,
	};
	TRY(read_skipped(invocation, &settings->skipped, request.skips));
	AUTO_TUNING struct tuning tuning = {0};
	struct error *error = tune(&request, &tuning);
	if (tuning.interruption)
		invocation->exit_code = 128 + tuning.interruption;
	TRY(error);
	say(invocation, tuning.seconds_spent, arena_format(&invocation->arena, "The results are in %s", settings->out));
	(settings->format == FORMAT_JSON ? tuning_write_json : tuning_write_text)(stdout, &tuning);
	return keep_report(&tuning);
}

#define SETTING(member) offsetof(struct tune_settings, member)

static const struct command_option options[] = {
	{"build", 0, OPTION_TEXT, SETTING(build), "COMMAND",
         "Builds the program, with CFLAGS, CXXFLAGS, LDFLAGS or RUSTFLAGS from the environment"},
	{"check", 0, OPTION_TEXT, SETTING(check), "COMMAND",
         "Exits with 0 if a run was right; needed where the workload's output varies, which it gets as its input"},
	{"budget", 0, OPTION_NUMBER, SETTING(budget), "SECONDS", "End within this time (default: 900)"},
	{"out", 'o', OPTION_PATH, SETTING(out), "DIR", "Where to write the results (default: hotfield-tune)"},
	{"measure", 0, OPTION_CHOICE, SETTING(measure), "TIME", "The time to lower (default: cpu)",
         (const char *const[]){"cpu", "wall", NULL}},
	{"process", 0, OPTION_TEXT, SETTING(process), "NAME",
         "Count only the CPU time and memory of processes with this name, such as a server"},
	{"skip", 0, OPTION_LIST, SETTING(skipped), "REMEDIES", "Do not try these", remedy_names},
	{"format", 0, OPTION_CHOICE, SETTING(format), "FORMAT", "How to write the result",
         (const char *const[]){"text", "json", NULL}},
	{0},
};

const struct command tune_command = {
	.name = "tune",
	.summary = "Try layouts, compiler profiles and allocators, and keep what is proven faster",
	.operands = "[--] WORKLOAD [ARG...]",
	.description =
		"Works in a scratch copy of the current folder. It profiles the workload, tries each remedy that "
		"suits it, keeps those that pay together, and confirms their gain on fresh runs. It writes "
		"changes.patch, build.env, run.env and a report, and changes none of your files. Without --build it "
		"tries only what needs no rebuild.",
	.examples = "hotfield tune --build 'make -j8' -- ./program input\n"
		    "# A server, under a script that starts it, loads it and stops it\n"
		    "hotfield tune --build make --process server --check ./test.sh -- ./load.sh\n"
		    "# Only allocators and huge pages\n"
		    "hotfield tune --budget 120 -- python3 job.py\n",
	.options = options,
	.defaults = &(const struct tune_settings){.out = "hotfield-tune", .budget = 900},
	.settings_size = sizeof(struct tune_settings),
	.options_end_at_operand = true,
	.run = run_tune,
};
