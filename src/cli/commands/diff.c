#include "base/input_file.h"
#include "cli/profile_options.h"
#include "ingest/json_report.h"
#include "report/diff_view.h"
#include "report/unknown_causes.h"

struct diff_settings {
	struct profile_settings profile;
	const char *sort;
	int format;
	double percent_limit, fail_above;
};

/* The finest first. */
static const char *const key_names[] = {"typeoff", "type", "sym", "dso", "alloc", NULL};

/* Whatever is not JSON is left for the readers of recordings and saved profiles to open, or to refuse. */
static struct error *parse_if_json(struct json_report *report)
{
	AUTO_UNMAP struct span contents = {0};
	error_free(input_map(report->path, &contents));
	return looks_like_json(contents) ? json_report_parse(report, contents) : NULL;
}

static bool can_give(const struct json_report *report, const char *key)
{
	return !report->document || json_report_has_key(report, key);
}

static struct error *choose_key(struct invocation *invocation, const char *name, const struct json_report *old,
                                const struct json_report *new, const struct dimension **key)
{
	if (name) {
		name = strcmp(name, "symbol") == 0                                       ? "sym"
		       : strcmp(name, "field") == 0 || strcmp(name, "type,typeoff") == 0 ? "typeoff"
		                                                                         : name;
		*key = lasting_dimension(name);
		return *key ? NULL : unknown_word_error(invocation, "sort key", name, key_names);
	}
	for (const char *const *each = key_names; *each; each++) {
		*key = lasting_dimension(*each);
		if (can_give(old, *each) && can_give(new, *each))
			return NULL;
	}
	return error_cure(error_new("%s and %s have no type, symbol or dso column in common", old->path, new->path),
	                  "save both with 'hotfield report --format=json -s typeoff,sym'");
}

static struct error *load_json(struct invocation *invocation, const struct diff_settings *settings,
                               const struct json_report *side, const char *key, struct loaded *loaded)
{
	TRY(selection_from(invocation, &settings->profile.selection, &loaded->selection));
	if (selection_is_filtered(&loaded->selection))
		return error_cure(usage_error(invocation, "%s: a report in JSON has no samples to filter", side->path),
		                  "compare recordings, or profiles from 'hotfield save'");
	if (!json_report_has_key(side, key))
		return error_cure(error_new("%s: was not sorted by %s", side->path, key),
		                  "save it with 'hotfield report --format=json -s %s'", key);
	loaded->profile = profile_new();
	TRY(json_report_to_profile(side, loaded->profile));
	profile_repeat_remarks(loaded->profile, invocation->notices);
	loaded->selected = select_samples(loaded->profile, &loaded->selection);
	return NULL;
}

static struct error *load_side(struct invocation *invocation, const struct diff_settings *settings,
                               const struct json_report *side, const struct dimension *key, struct loaded *loaded)
{
	loaded->selection.wants = key->wants;
	if (side->document)
		return load_json(invocation, settings, side, key->name, loaded);
	const char *path = side->path;
	struct profile_settings input = settings->profile;
	input.inputs = (string_list){&path, 1};
	TRY(load_samples(invocation, &input, loaded));
	if (loaded->profile->is_partial)
		notices_add(invocation->notices, NOTICE_PARTIAL, "%s: is partial, so its costs are too low", path);
	bool has_types = false;
	VEC_EACH (answer, &loaded->profile->answers)
		has_types |= attribution_is_typed(&answer->attribution);
	if (key->wants.types && !has_types && loaded->profile->sites.count)
		notices_add(invocation->notices, NOTICE_NOTE,
		            "%s: no sample has a type; build with -g, or compare by function with -s sym", path);
	else if (key->wants.types)
		note_unknown_causes(loaded->selected, invocation->notices);
	return NULL;
}

/* Only the total decides: a better layout moves stalls from one field to another. */
static void apply_limit(struct invocation *invocation, const struct diff *diff, double limit)
{
	VEC_EACH (event, &diff->events) {
		double percent = change_percent(&event->total);
		if (percent <= limit)
			continue;
		bool is_noise = change_is_noise(&event->total);
		notices_add(invocation->notices, is_noise ? NOTICE_NOTE : NOTICE_WARNING,
		            "%s rose by %.1f%%, which is above %g%%%s", event->new->name, percent, limit,
		            is_noise ? " but within sampling noise; record more samples to tell" : "");
		if (!is_noise)
			invocation->exit_code = EXIT_REGRESSED;
	}
}

static struct error *run_diff(struct invocation *invocation, void *given)
{
	const struct diff_settings *settings = given;
	const string_list *operands = &invocation->operands;
	if (operands->count != 0 && operands->count != 2)
		return usage_error(invocation, "diff compares two files, OLD and NEW");
	AUTO_JSON_REPORT struct json_report old = {operands->count ? operands->items[0] : "perf.data.old"};
	AUTO_JSON_REPORT struct json_report new = {operands->count ? operands->items[1] : "perf.data"};
	const struct dimension *key;
	TRY(parse_if_json(&old));
	TRY(parse_if_json(&new));
	TRY(choose_key(invocation, settings->sort, &old, &new, &key));
	AUTO_LOADED struct loaded old_side = {0}, new_side = {0};
	TRY(load_side(invocation, settings, &old, key, &old_side));
	TRY(load_side(invocation, settings, &new, key, &new_side));
	AUTO_DIFF struct diff diff = {{old.path, old_side.selected}, {new.path, new_side.selected}, key};
	TRY(diff_compare(&diff, invocation->notices));
	bool is_limited = settings->format == FORMAT_TEXT || invocation_was_given(invocation, "percent-limit");
	struct diff_view view = {settings->format, is_limited ? settings->percent_limit : 0,
	                         invocation_wants_colour(invocation)};
	diff_write(invocation_output(invocation), &diff, &view);
	if (invocation_was_given(invocation, "fail-above"))
		apply_limit(invocation, &diff, settings->fail_above);
	return NULL;
}

static const struct command_option options[] = {
	{"sort", 's', OPTION_TEXT, offsetof(struct diff_settings, sort), "KEY",
         "Compare by typeoff (type and field name; the default), type, sym, dso or alloc", key_names},
	{"fail-above", 0, OPTION_NUMBER, offsetof(struct diff_settings, fail_above), "PERCENT",
         "Exit with 4 if the total rose by more than this, and by more than sampling noise"},
	{"percent-limit", 0, OPTION_NUMBER, offsetof(struct diff_settings, percent_limit), "PERCENT",
         "Leave out rows with a smaller share of both profiles (default: 0.5 in text, else 0)"},
	FORMAT_OPTION(offsetof(struct diff_settings, format)),
	{.kind = OPTION_GROUP, .offset = offsetof(struct diff_settings, profile), .group = profile_analysis_group},
	{.kind = OPTION_GROUP, .offset = offsetof(struct diff_settings, profile.selection), .group = selection_options},
	{"stdio", 0, OPTION_IGNORED, 0, NULL, "Accepted for perf's sake"},
	{0},
};

const struct command diff_command = {
	.name = "diff",
	.summary = "Compare two recordings, saved profiles or reports, across rebuilds",
	.operands = "[OLD NEW]",
	.description = "Compares two profiles in absolute cost, by names that survive a rebuild, and marks changes "
		       "within sampling noise. "
		       "OLD and NEW are recordings, saved profiles, or reports in --format=json; they default to "
		       "perf.data.old "
		       "and perf.data.",
	.examples = "hotfield diff before.data after.data\nhotfield diff -s sym before.data after.data\n"
		    "# In CI, against a saved baseline:\nhotfield report -s typeoff --format=json >baseline.json\n"
		    "hotfield diff --fail-above=5 baseline.json perf.data\n",
	.options = options,
	.defaults = &(struct diff_settings){.percent_limit = 0.5},
	.settings_size = sizeof(struct diff_settings),
	.run = run_diff,
};
