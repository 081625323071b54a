#include "export/export.h"

#include "base/output_file.h"
#include "cli/call_graph_options.h"
#include "cli/profile_options.h"
#include "report/views/stack_ends_view.h"

#include <unistd.h>

enum export_format { EXPORT_PPROF, EXPORT_FOLDED, EXPORT_JSONL };
static const char *const format_names[] = {"pprof", "folded", "jsonl", NULL};

struct settings {
	struct profile_settings profile;
	struct frame_settings frames;
	int format;
	const char *output, *event, *time_quantum;
	bool no_types, no_stacks;
	struct export_options export;
};

static const struct command_option options[] = {
	{"format", 0, OPTION_CHOICE, offsetof(struct settings, format), "FORMAT",
         "What to write: pprof (the default), folded or jsonl", format_names},
	{"output", 'o', OPTION_PATH, offsetof(struct settings, output), "FILE",
         "where to write (default: standard output)"},
	{"event", 'e', OPTION_TEXT, offsetof(struct settings, event), "NAME",
         "write this event alone (default: all; for folded, the first)"},
	{"no-types", 0, OPTION_FLAG, offsetof(struct settings, no_types), NULL,
         "For pprof: leave out the labels for types and fields"},
	{"fields", 0, OPTION_FLAG, offsetof(struct settings, export.with_fields), NULL,
         "For folded: end each stack with the field that it accessed"},
	{"period", 0, OPTION_FLAG, offsetof(struct settings, export.by_period), NULL,
         "For folded: sum the periods, instead of counting samples"},
	{"time-quantum", 0, OPTION_TEXT, offsetof(struct settings, time_quantum), "TIME",
         "For jsonl: a row for each such span of time, such as 1s (default: for each recording)"},
	{"no-stacks", 0, OPTION_FLAG, offsetof(struct settings, no_stacks), NULL,
         "For jsonl: leave out the call stacks, for fewer rows"},
	{.kind = OPTION_GROUP, .offset = offsetof(struct settings, frames), .group = frame_options_group},
	{.kind = OPTION_GROUP, .offset = offsetof(struct settings, profile), .group = profile_options_group},
	{0},
};

static struct profile_wants wants_of(const struct settings *settings)
{
	if (settings->format == EXPORT_JSONL)
		return (struct profile_wants){.owners = true,
		                              .lines = true,
		                              .threads = true,
		                              .quanta = settings->time_quantum,
		                              .stacks = !settings->no_stacks,
		                              .stack_options = stack_options_from(&settings->frames)};
	bool is_pprof = settings->format == EXPORT_PPROF;
	struct profile_wants wants = {.types = is_pprof ? !settings->no_types : settings->export.with_fields,
	                              .threads = true,
	                              .frames = true,
	                              .stack_options = stack_options_from(&settings->frames)};
	wants.stack_options.lines = is_pprof;
	return wants;
}

static void choose_sampled_events(struct invocation *invocation, bool only_one, const struct selected *selected,
                                  bool *chosen)
{
	const char *first = NULL;
	for (size_t i = 0; i < selected->events.count; i++) {
		const struct slice *slice = &selected->events.items[i];
		chosen[i] = slice->total.samples && !(only_one && first);
		if (slice->total.samples && !chosen[i])
			notices_add(invocation->notices, NOTICE_NOTE,
			            "folded stacks hold one event, here '%s'; -e chooses another, such as '%s'", first,
			            slice->event->name);
		first = chosen[i] && !first ? slice->event->name : first;
	}
	if (!first && selected->events.count)
		chosen[0] = true;
}

static void mention_idle_options(struct invocation *invocation, int format)
{
	static const struct {
		const char *name;
		int format;
	} own_options[] = {{"no-types", EXPORT_PPROF},
	                   {"fields", EXPORT_FOLDED},
	                   {"period", EXPORT_FOLDED},
	                   {"time-quantum", EXPORT_JSONL},
	                   {"no-stacks", EXPORT_JSONL}};
	for (size_t i = 0; i < COUNT_OF(own_options); i++)
		if (format != own_options[i].format && invocation_was_given(invocation, own_options[i].name))
			notices_add(invocation->notices, NOTICE_WARNING, "--%s has an effect only with --format=%s",
			            own_options[i].name, format_names[own_options[i].format]);
}

static struct error *run(struct invocation *invocation, void *given)
{
	static void (*const writers[])(FILE *, const struct selected *,
	                               const struct export_options *) = {export_pprof, export_folded, export_jsonl};
	struct settings *settings = given;
	bool is_to_file = strcmp(settings->output, "-") != 0;
	if (settings->format == EXPORT_PPROF && !is_to_file && isatty(STDOUT_FILENO))
		return usage_error(invocation,
		                   "a pprof profile is not text: name a file with -o, such as profile.pb.gz");
	mention_idle_options(invocation, settings->format);
	AUTO_OUTPUT struct output_file output = {0};
	if (is_to_file)
		TRY(open_output(invocation, settings->output, FILE_OTHER, &output));
	AUTO_LOADED struct loaded loaded = {{wants_of(settings)}};
	if (settings->time_quantum)
		TRY(error_prefix(duration_from(invocation, settings->time_quantum, &loaded.selection.time_quantum),
		                 "--time-quantum"));
	TRY(load_samples(invocation, &settings->profile, &loaded));

	AUTO_FREE bool *chosen = memory_zeroed(loaded.profile->events.count, sizeof(*chosen));
	if (settings->event)
		TRY(choose_events(invocation, loaded.selected, settings->event, chosen));
	else
		choose_sampled_events(invocation, settings->format == EXPORT_FOLDED, loaded.selected, chosen);
	settings->export.events = chosen;
	if (loaded.selected->has_callers) {
		struct stack_ends ends = stack_ends_of(loaded.selected);
		stack_ends_notify(invocation->notices, &ends);
	}
	writers[settings->format](is_to_file ? output.stream : invocation_output(invocation), loaded.selected,
	                          &settings->export);
	return is_to_file ? output_commit(&output) : NULL;
}

const struct command export_command = {
	.name = "export",
	.summary = "Write recordings as a pprof profile, folded stacks or JSON Lines",
	.description =
		"Merges the recordings that -i names into one profile for another tool. pprof samples carry the type "
		"and the field as labels. JSON Lines has a row for each sampled instruction, process and stack.",
	.examples = "# The time of each field, in pprof:\n"
		    "hotfield export -o profile.pb.gz && pprof -tags profile.pb.gz\n"
		    "# A flame graph whose tips are fields:\n"
		    "hotfield export --format=folded --fields | flamegraph.pl >flame.svg\n"
		    "# Two machines' recordings as one table:\n"
		    "hotfield export --format=jsonl -i a.data -i b.data -o sites.jsonl",
	.options = options,
	.defaults = &(const struct settings){.output = "-"},
	.settings_size = sizeof(struct settings),
	.run = run,
};
