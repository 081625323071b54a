#include "export/export.h"

#include "base/output_file.h"
#include "base/same_file.h"
#include "cli/call_graph_options.h"
#include "cli/profile_options.h"
#include "ingest/stack_leaves.h"
#include "report/stack_ends.h"

#include <unistd.h>

enum export_format { EXPORT_PPROF, EXPORT_FOLDED, EXPORT_JSONL };
static const char *const format_names[] = {"pprof", "folded", "jsonl", NULL};

struct settings {
	struct profile_settings profile;
	struct frame_settings frames;
	int format;
	const char *output, *event;
	bool no_types;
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
	{.kind = OPTION_GROUP, .offset = offsetof(struct settings, frames), .group = frame_options_group},
	{.kind = OPTION_GROUP, .offset = offsetof(struct settings, profile), .group = profile_options_group},
	{0},
};

static struct profile_wants wants_of(const struct settings *settings)
{
	if (settings->format == EXPORT_JSONL)
		return (struct profile_wants){.types = true};
	bool is_pprof = settings->format == EXPORT_PPROF;
	struct profile_wants wants = {.types = is_pprof ? !settings->no_types : settings->export.with_fields,
	                              .threads = true,
	                              .stacks = true,
	                              .stack_options = stack_options_from(&settings->frames)};
	wants.stack_options.lines = is_pprof;
	return wants;
}

static struct error *choose_named_event(struct invocation *invocation, const char *name, const struct profile *profile,
                                        bool *chosen)
{
	AUTO_VEC string_list names = {0};
	VEC_EACH (event, &profile->events) {
		if (strcmp(event->name, name) == 0) {
			chosen[names.count] = true;
			return NULL;
		}
		VEC_PUSH(&names, event->name);
	}
	VEC_PUSH(&names, NULL);
	return unknown_word_error(invocation, "event", name, names.items);
}

static void choose_sampled_events(struct invocation *invocation, bool only_one, const struct profile *profile,
                                  bool *chosen)
{
	const char *first = NULL;
	for (size_t i = 0; i < profile->events.count; i++) {
		const struct profile_event *event = &profile->events.items[i];
		chosen[i] = event->total.samples && !(only_one && first);
		if (event->total.samples && !chosen[i])
			notices_add(invocation->notices, NOTICE_NOTE,
			            "folded stacks hold one event, here '%s'; -e chooses another, such as '%s'", first,
			            event->name);
		first = chosen[i] && !first ? event->name : first;
	}
	if (!first && profile->events.count)
		chosen[0] = true;
}

static struct error *write_export(struct invocation *invocation, const struct settings *settings,
                                  const struct profile *profile)
{
	static void (*const writers[])(FILE *, const struct profile *,
	                               const struct export_options *) = {export_pprof, export_folded, export_jsonl};
	if (strcmp(settings->output, "-") == 0) {
		writers[settings->format](invocation_output(invocation), profile, &settings->export);
		return NULL;
	}
	VEC_EACH (input, &profile->inputs)
		if (is_same_file(input->recording->path, settings->output))
			return usage_error(invocation, "%s is also an input: name another file with -o",
			                   settings->output);
	AUTO_OUTPUT struct output_file output = {0};
	TRY(output_open(settings->output, &output));
	writers[settings->format](output.stream, profile, &settings->export);
	return output_commit(&output);
}

static struct error *run(struct invocation *invocation, void *given)
{
	struct settings *settings = given;
	if (settings->format == EXPORT_PPROF && strcmp(settings->output, "-") == 0 && isatty(STDOUT_FILENO))
		return usage_error(invocation,
		                   "a pprof profile is not text: name a file with -o, such as profile.pb.gz");
	AUTO_PROFILE struct profile *profile = NULL;
	TRY(load_profile(invocation, &settings->profile, wants_of(settings), &profile));

	AUTO_FREE bool *chosen = memory_zeroed(profile->events.count, sizeof(*chosen));
	if (settings->event)
		TRY(choose_named_event(invocation, settings->event, profile, chosen));
	else
		choose_sampled_events(invocation, settings->format == EXPORT_FOLDED, profile, chosen);
	settings->export.events = chosen;

	if (profile->wants.stacks) {
		struct stack_ends ends = stack_ends_of(profile);
		stack_ends_notify(invocation->notices, &ends);
	} else if (settings->format != EXPORT_JSONL) {
		stacks_start_at_sites(profile, &invocation->workers);
	}
	return write_export(invocation, settings, profile);
}

const struct command export_command = {
	.name = "export",
	.summary = "Write recordings as a pprof profile, folded stacks or JSON Lines",
	.description =
		"Merges the recordings that -i names into one profile for another tool. pprof samples carry the type "
		"and the field as labels. JSON Lines has one flat row for each sampled instruction, keyed by build id.",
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
