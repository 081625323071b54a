#include "cli/view_options.h"

#include "report/unknown_causes.h"

static const char *const debug_topics[] = {"type-profile", NULL};

#define SETTING(member) offsetof(struct view_settings, member)
const struct command_option view_options[] = {
	{.kind = OPTION_GROUP, .offset = SETTING(profile), .group = profile_options_group},
	{"percent-limit", 0, OPTION_NUMBER, SETTING(percent_limit), "PERCENT", "Leave out what has a smaller share"},
	{"show-nr-samples", 'n', OPTION_FLAG, SETTING(show_samples), NULL, "Show the number of samples"},
	{"show-total-period", 0, OPTION_FLAG, SETTING(show_period), NULL, "Show the sum of the samples' periods"},
	{"quiet", 'q', OPTION_FLAG, SETTING(quiet), NULL, "Leave out the header, and the notes on unknown types"},
	FORMAT_OPTION(SETTING(format)),
	{"type-stat", 0, OPTION_FLAG, SETTING(evidence.type_stat), NULL,
         "Count the addresses and samples with a type, and each reason for having none"},
	{"insn-stat", 0, OPTION_FLAG, SETTING(evidence.instruction_stat), NULL,
         "Count the accesses with and without a type for each instruction"},
	{"explain", 0, OPTION_FLAG, SETTING(evidence.explain), NULL,
         "Show how each access got its type, or why it has none"},
	{"debug", 0, OPTION_LIST, SETTING(debug), "TOPIC", "With type-profile, the same as --explain", debug_topics},
	{"stdio", 0, OPTION_IGNORED, 0, NULL, "Print text, as is the default"},
	{"stdio2", 0, OPTION_IGNORED},
	{"demangle", 0, OPTION_IGNORED},
	{0},
};

struct error *view_prepare(struct invocation *invocation, struct view_settings *settings)
{
	struct evidence_request *evidence = &settings->evidence;
	VEC_EACH (topic, &settings->debug) {
		size_t length = strcspn(*topic, "=");
		if (length != strlen(debug_topics[0]) || strncmp(*topic, debug_topics[0], length) != 0)
			return unknown_word_error(invocation, "debug topic", *topic, debug_topics);
		evidence->explain = strcmp(*topic + length, "=0") != 0;
	}
	if (settings->format == FORMAT_CSV && view_wants_evidence(settings))
		return error_cure(usage_error(invocation, "--type-stat, --insn-stat and --explain have no CSV form"),
		                  "use --format=json");
	if (settings->percent_limit > 100)
		return usage_error(invocation, "--percent-limit: %g is more than 100", settings->percent_limit);
	evidence->percent_limit = settings->percent_limit;
	return NULL;
}

struct error *view_load(struct invocation *invocation, const struct view_settings *settings, struct loaded *loaded)
{
	struct profile_wants *wants = &loaded->selection.wants;
	wants->types |= view_wants_evidence(settings);
	wants->disassembly |= settings->evidence.instruction_stat;
	wants->explanations |= settings->evidence.explain;
	TRY(load_samples(invocation, &settings->profile, loaded));
	if (!loaded->profile->tallies.count && filter_is_empty(&loaded->selection.samples))
		notices_add(invocation->notices, NOTICE_WARNING, "%s has no samples",
		            loaded->profile->inputs.items[0].path);
	else if (loaded->selected->selection.wants.types && !settings->quiet)
		note_unknown_causes(loaded->selected, invocation->notices);
	return NULL;
}
