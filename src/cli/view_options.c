#include "cli/view_options.h"

#include "base/list_file.h"
#include "report/unknown_causes.h"

static const char *const debug_topics[] = {"type-profile", NULL};

#define SETTING(member) offsetof(struct view_settings, member)
const struct command_option view_options[] = {
	{.kind = OPTION_GROUP, .offset = SETTING(profile), .group = profile_options_group},
	{"comms", 'c', OPTION_LIST, SETTING(comms), "NAMES",
         "Show only these commands; file://PATH reads one name a line"},
	{"dsos", 'd', OPTION_LIST, SETTING(dsos), "NAMES", "Show only these binaries, by name or path"},
	{"symbols", 'S', OPTION_LIST, SETTING(symbols), "NAMES", "Show only these functions"},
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
	{"stdio", 0, OPTION_IGNORED, 0, NULL, "Accepted for perf's sake: the output is always text"},
	{"stdio2", 0, OPTION_IGNORED},
	{"demangle", 0, OPTION_IGNORED},
	{0},
};

static struct error *read_names(struct arena *arena, const char *path, string_list *names)
{
	AUTO_VEC list_items items = {0};
	TRY(list_file_read(path, "name", arena, &items));
	VEC_EACH (item, &items)
		VEC_PUSH(names, item->text);
	return NULL;
}

static struct error *expand_names(struct arena *arena, const string_list *given, struct name_list *list)
{
	static const char scheme[] = "file://";
	AUTO_VEC string_list names = {0};
	VEC_EACH (name, given) {
		if (strncmp(*name, scheme, strlen(scheme)) == 0)
			TRY(read_names(arena, *name + strlen(scheme), &names));
		else
			VEC_PUSH(&names, *name);
	}
	*list = name_list_of(arena, names.items, names.count);
	return NULL;
}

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
	TRY(expand_names(&invocation->arena, &settings->comms, &evidence->filter.comms));
	TRY(expand_names(&invocation->arena, &settings->dsos, &evidence->filter.dsos));
	return expand_names(&invocation->arena, &settings->symbols, &evidence->filter.symbols);
}

static bool any_sample_passes(const struct profile *profile, const struct place_filter *filter)
{
	VEC_EACH (tally, &profile->tallies) {
		struct place place = place_of_tally(profile, tally);
		if (place_passes(profile, filter, &place))
			return true;
	}
	return false;
}

struct error *view_load(struct invocation *invocation, const struct view_settings *settings, struct profile_wants wants,
                        struct profile **profile)
{
	wants.types |= view_wants_evidence(settings);
	wants.explanations |= settings->evidence.explain;
	wants.threads |= settings->comms.count > 0;
	TRY(load_profile(invocation, &settings->profile, wants, profile));
	if (!(*profile)->tallies.count)
		notices_add(invocation->notices, NOTICE_WARNING, "%s has no samples",
		            (*profile)->inputs.items[0].recording->path);
	else if (!any_sample_passes(*profile, &settings->evidence.filter))
		notices_add(invocation->notices, NOTICE_WARNING,
		            "no sample was taken in the commands, binaries and functions that were named");
	else if (wants.types && !settings->quiet)
		note_unknown_causes(*profile, invocation->notices);
	return NULL;
}
