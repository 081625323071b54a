#include "cli/profile_options.h"
#include "report/views/heap_view.h"

struct heap_settings {
	struct profile_settings profile;
	const char *event;
	int format;
	double percent_limit;
	bool callers;
};

static struct error *run_heap(struct invocation *invocation, void *given)
{
	const struct heap_settings *settings = given;
	AUTO_LOADED struct loaded loaded = {{{.outlines = true}}};
	TRY(load_samples(invocation, &settings->profile, &loaded));
	if (!profile_has_heap(loaded.profile))
		return error_cure(error_new("%s: has no allocations in it", loaded.profile->inputs.items->path),
		                  "record with 'hotfield record --heap -- COMMAND'");
	if (loaded.profile->inputs.count > 1)
		notices_add(invocation->notices, NOTICE_NOTE,
		            "the peaks of the recordings are added, as if they ran side by side; for the files of one "
		            "run, read each alone");
	AUTO_FREE bool *chosen = memory_zeroed(loaded.selected->events.count + 1, sizeof(*chosen));
	TRY(choose_events(invocation, loaded.selected, settings->event, chosen));
	/* A program that was too short for a sample still has its counts. */
	const struct slice *slice = loaded.selected->events.items;
	for (size_t index = loaded.selected->events.count; index--;)
		slice = chosen[index] ? &loaded.selected->events.items[index] : slice;
	bool has_limit = settings->format != FORMAT_TEXT || invocation_was_given(invocation, "percent-limit");
	struct heap_view view = {settings->format, has_limit ? settings->percent_limit : USUAL_HEAP_PERCENT,
	                         settings->callers, invocation_wants_colour(invocation)};
	AUTO_HEAP_SUMMARY struct heap_summary summary = heap_summarise(slice);
	heap_write(invocation_output(invocation), &summary, &view);
	return NULL;
}

#define SETTING(member) offsetof(struct heap_settings, member)
static const struct command_option options[] = {
	{.kind = OPTION_GROUP, .offset = SETTING(profile), .group = profile_options_group},
	FORMAT_OPTION(SETTING(format)),
	{"callers", 'g', OPTION_FLAG, SETTING(callers), NULL, "Split each site by its chains of callers"},
	{"event", 'e', OPTION_TEXT, SETTING(event), "NAME", "Take shares of this event (default: the first)"},
	{"percent-limit", 0, OPTION_NUMBER, SETTING(percent_limit), "PERCENT",
         "Leave out rows with less of the time, of the peak and of the allocations (default: 0.5 in text, else 0)"},
	{0},
};

const struct command heap_command = {
	.name = "heap",
	.summary = "Show heap objects by type and by where they were made, with their time and memory",
	.description =
		"For a recording from 'hotfield record --heap': each type's and each site's share of the time, its "
		"objects and "
		"bytes at the peak, its allocations and their typical lifetime, the time spent allocating and freeing "
		"them, and the bytes lost to holes, to size classes and to fields that the sampled code never uses.",
	.examples =
		"hotfield record --heap -- ./server\nhotfield heap\n# Who calls each site:\nhotfield heap --callers\n"
		"# The fields of each site's objects:\nhotfield report -s alloc,typeoff\n",
	.options = options,
	.defaults = &(struct heap_settings){.format = FORMAT_TEXT},
	.settings_size = sizeof(struct heap_settings),
	.run = run_heap,
};
