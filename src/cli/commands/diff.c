#include "base/input_file.h"
#include "cli/profile_options.h"
#include "report/diff_view.h"
#include "report/saved_report.h"
#include "report/unknown_causes.h"

struct diff_settings {
	struct profile_settings profile;
	const char *sort;
	int format;
	double percent_limit, fail_above;
};

/* Whatever is not JSON is left for the reader of recordings to open, or to refuse. */
static struct error *parse_if_saved(struct saved_report *report)
{
	AUTO_UNMAP struct span contents = {0};
	error_free(input_map(report->path, &contents));
	return looks_like_json(contents) ? saved_report_parse(report, contents) : NULL;
}

static bool can_give(const struct saved_report *report, enum cost_key key)
{
	return !report->document || saved_report_has_key(report, key);
}

static struct error *choose_key(struct invocation *invocation, const char *name, const struct saved_report *old,
                                const struct saved_report *new, enum cost_key *key)
{
	if (name)
		name = strcmp(name, "symbol") == 0                                       ? "sym"
		       : strcmp(name, "field") == 0 || strcmp(name, "type,typeoff") == 0 ? "typeoff"
		                                                                         : name;
	for (*key = 0; *key < COST_KEY_COUNT; ++*key)
		if (name ? strcmp(name, cost_key_names[*key]) == 0 : can_give(old, *key) && can_give(new, *key))
			return NULL;
	if (name)
		return unknown_word_error(invocation, "sort key", name, cost_key_names);
	return error_cure(error_new("%s and %s have no type, symbol or dso column in common", old->path, new->path),
	                  "save both with 'hotfield report --format=json -s typeoff,sym'");
}

static struct error *load_costs(struct invocation *invocation, const struct diff_settings *settings,
                                const struct saved_report *side, struct cost_sheet *sheet)
{
	if (side->document)
		return saved_report_add_costs(side, invocation->notices, sheet);
	const char *path = side->path;
	struct profile_settings input = settings->profile;
	struct profile_wants wants = {.types = sheet->key == COST_BY_FIELD || sheet->key == COST_BY_TYPE};
	AUTO_PROFILE struct profile *profile = NULL;
	input.inputs = (string_list){&path, 1};
	TRY(load_profile(invocation, &input, wants, &profile));
	cost_sheet_add_profile(sheet, profile);
	bool has_types = false;
	VEC_EACH (site, &profile->sites)
		has_types |= site->attribution && attribution_is_typed(site->attribution);
	if (wants.types && !has_types && profile->sites.count)
		notices_add(invocation->notices, NOTICE_NOTE,
		            "%s: no sample has a type; build with -g, or compare by function with -s sym", path);
	else if (wants.types)
		note_unknown_causes(profile, invocation->notices);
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
	AUTO_SAVED_REPORT struct saved_report old = {operands->count ? operands->items[0] : "perf.data.old"};
	AUTO_SAVED_REPORT struct saved_report new = {operands->count ? operands->items[1] : "perf.data"};
	enum cost_key key;
	TRY(parse_if_saved(&old));
	TRY(parse_if_saved(&new));
	TRY(choose_key(invocation, settings->sort, &old, &new, &key));
	AUTO_COST_SHEET struct cost_sheet old_costs = cost_sheet_new(old.path, key);
	AUTO_COST_SHEET struct cost_sheet new_costs = cost_sheet_new(new.path, key);
	AUTO_DIFF struct diff diff = {0};
	TRY(load_costs(invocation, settings, &old, &old_costs));
	TRY(load_costs(invocation, settings, &new, &new_costs));
	TRY(diff_sheets(&old_costs, &new_costs, invocation->notices, &diff));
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
         "Compare by typeoff (type and field name; the default), type, sym or dso", cost_key_names},
	{"fail-above", 0, OPTION_NUMBER, offsetof(struct diff_settings, fail_above), "PERCENT",
         "Exit with 4 if the total rose by more than this, and by more than sampling noise"},
	{"percent-limit", 0, OPTION_NUMBER, offsetof(struct diff_settings, percent_limit), "PERCENT",
         "Leave out rows with a smaller share of both profiles (default: 0.5 in text, else 0)"},
	FORMAT_OPTION(offsetof(struct diff_settings, format)),
	{.kind = OPTION_GROUP, .offset = offsetof(struct diff_settings, profile), .group = profile_analysis_group},
	{"stdio", 0, OPTION_IGNORED, 0, NULL, "Accepted for perf's sake"},
	{0},
};

const struct command diff_command = {
	.name = "diff",
	.summary = "Compare two recordings or saved reports, across rebuilds",
	.operands = "[OLD NEW]",
	.description = "Compares two profiles in absolute cost, by names that survive a rebuild, and marks changes "
		       "within sampling noise. "
		       "OLD and NEW are recordings, or reports saved with --format=json; they default to perf.data.old "
		       "and perf.data.",
	.examples = "hotfield diff before.data after.data\nhotfield diff -s sym before.data after.data\n"
		    "# In CI, against a saved baseline:\nhotfield report -s typeoff --format=json >baseline.json\n"
		    "hotfield diff --fail-above=5 baseline.json perf.data\n",
	.options = options,
	.defaults = &(struct diff_settings){.percent_limit = 0.5},
	.settings_size = sizeof(struct diff_settings),
	.run = run_diff,
};
