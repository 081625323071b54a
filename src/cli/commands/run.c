#include "cli/profile_options.h"
#include "cli/record_options.h"
#include "ingest/head_start.h"
#include "report/text.h"
#include "report/text/run_summary.h"
#include "report/views/heap_view.h"

#include <sys/stat.h>

static const char default_path[] = "perf.data";

struct run_settings {
	struct record_settings record;
	struct profile_settings profile;
	const char *path;
	bool analyses_early;
};

#define SETTING(member) offsetof(struct run_settings, member)
static const struct command_option options[] = {
	{"output", 'o', OPTION_PATH, SETTING(path), "FILE", "Keep the recording here (default perf.data)"},
	{"analyse-early", 0, OPTION_FLAG, SETTING(analyses_early), NULL,
         "Analyse the hot functions while the program runs, on one core that it must share caches with"},
	{.kind = OPTION_GROUP, .offset = SETTING(record), .group = record_options},
	{.kind = OPTION_GROUP, .offset = SETTING(profile), .group = profile_analysis_group},
	{0},
};

static void write_heap(FILE *out, const struct selected *selected, bool colour)
{
	/* At most a screenful. */
	static const double percent_limit = 10;
	VEC_EACH (slice, &selected->events) {
		if (!slice->total.samples)
			continue;
		AUTO_HEAP_SUMMARY struct heap_summary summary = heap_summarise(slice);
		heap_write(out, &summary, &(struct heap_view){FORMAT_TEXT, percent_limit, .colour = colour});
		fputc('\n', out);
		return;
	}
}

static void write_summary(FILE *out, const struct selected *selected, const char *path, bool colour)
{
	VEC_EACH (slice, &selected->events) {
		if (!slice->total.samples)
			continue;
		AUTO_HOT_TYPES struct hot_types types = hot_types_build(slice, NULL, 0);
		fputc('\n', out);
		run_summary_write(out, &types, colour);
	}
	if (profile_has_heap(selected->profile))
		write_heap(out, selected, colour);
	fprintf(out, "Next: %s", profile_has_heap(selected->profile) ? "hotfield heap, " : "");
	fputs("hotfield report --tui, hotfield annotate --data-type, hotfield advise, or hotfield report --html "
	      "FILE",
	      out);
	if (strcmp(path, default_path) != 0)
		fputs(" (each with -i and the recording)", out);
	fputc('\n', out);
}

static struct error *run_and_summarise(struct invocation *invocation, void *untyped_settings)
{
	struct run_settings *settings = untyped_settings;
	struct stat status;
	if (strcmp(settings->path, "-") == 0 || (stat(settings->path, &status) == 0 && !S_ISREG(status.st_mode)))
		return usage_error(invocation, "--output: the recording is read back, so '%s' must be an ordinary file",
		                   settings->path);
	struct record_summary summary;
	settings->record.cache_folder = settings->profile.search.cache_folder;
	struct profile_wants wants = {.layouts = true, .owners = true, .outlines = settings->record.heap};
	struct ingest_options early =
		ingest_options_from(invocation, &settings->profile, wants, (struct sample_filter){0});
	AUTO_HEAD_START struct head_start *head_start =
		settings->analyses_early ? head_start_new(settings->path, &early) : NULL;
	TRY(record_as_asked(invocation, &settings->record, settings->path, &summary));
	if (!summary.interrupted && summary.exit_status) {
		notices_add(invocation->notices, NOTICE_WARNING, "the program ended with status %d",
		            summary.exit_status);
		invocation->exit_code = summary.exit_status;
	}

	AUTO_LOADED struct loaded loaded = {{wants}, .head_start = head_start};
	settings->profile.inputs = (string_list){&settings->path, 1};
	TRY(load_samples(invocation, &settings->profile, &loaded));
	if (loaded.profile->tallies.count)
		write_summary(stdout, loaded.selected, settings->path, invocation_wants_colour(invocation));
	else
		notices_add(invocation->notices, NOTICE_WARNING,
		            "no samples were taken: give the program more work, or raise -F");
	return NULL;
}

const struct command run_command = {
	.name = "run",
	.summary = "Record a program, and show the fields that cost it its time",
	.operands = "[--] COMMAND [ARG...]",
	.description =
		"Records the command as 'hotfield record' does, then shows the hottest fields with their source lines. "
		"Where much has no type, it says why and what to do. The recording stays for the other commands. "
		"Build the program with -g, and optimise it as usual.",
	.examples = "hotfield run -- ./program --its-own-option\n"
		    "# A process that is already running, until Ctrl-C\n"
		    "hotfield run -p 1234\n"
		    "# With call stacks, for 'hotfield report -g' afterwards\n"
		    "hotfield run --call-graph dwarf -- ./program\n",
	.options = options,
	.defaults = &(const struct run_settings){.path = default_path},
	.settings_size = sizeof(struct run_settings),
	.options_end_at_operand = true,
	.run = run_and_summarise,
};
