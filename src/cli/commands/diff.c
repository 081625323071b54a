#include "base/input_file.h"
#include "cli/diff_runs.h"
#include "cli/option_value.h"
#include "debuginfo/variables.h"
#include "report/views/diff_view.h"

#include <inttypes.h>

struct diff_settings {
	struct profile_settings profile;
	const char *sort;
	int format;
	double percent_limit, fail_above;
	string_list type_limits;
	bool checks_layout;
};

struct type_limits {
	struct name_list names;
	double *percents;
};

/* The finest first. */
static const char *const key_names[] = {"typeoff", "type", "sym", "dso", "alloc", NULL};

static struct error *need_key(const struct diff_runs *old, const struct diff_runs *new, const char *key)
{
	const struct json_report *report = diff_runs_lacking(old, key) ?: diff_runs_lacking(new, key);
	return report ? error_cure(error_new("%s: was not sorted by %s", report->path, key),
	                           "save it with 'hotfield report --format=json -s %s'", key)
	              : NULL;
}

static struct error *choose_key(struct invocation *invocation, const char *name, const struct diff_runs *old,
                                const struct diff_runs *new, const struct dimension **key)
{
	if (name) {
		name = strcmp(name, "symbol") == 0                                       ? "sym"
		       : strcmp(name, "field") == 0 || strcmp(name, "type,typeoff") == 0 ? "typeoff"
		                                                                         : name;
		*key = lasting_dimension(name);
		return *key ? need_key(old, new, (*key)->name)
		            : unknown_word_error(invocation, "sort key", name, key_names);
	}
	for (const char *const *each = key_names; *each; each++) {
		*key = lasting_dimension(*each);
		if (!diff_runs_lacking(old, *each) && !diff_runs_lacking(new, *each))
			return NULL;
	}
	return error_cure(
		error_new("%s and %s have no type, symbol or dso column in common", old->side.path, new->side.path),
		"save both with 'hotfield report --format=json -s typeoff,sym'");
}

static struct error *parse_type_limits(struct invocation *invocation, const string_list *texts,
                                       struct type_limits *limits)
{
	const char **names = ARENA_NEW(&invocation->arena, const char *, texts->count);
	*limits = (struct type_limits){{names, texts->count}, ARENA_NEW(&invocation->arena, double, texts->count)};
	for (size_t i = 0; i < texts->count; i++) {
		const char *text = texts->items[i], *sign = strrchr(text, '=');
		if (!sign || sign == text)
			return usage_error(invocation, "--limit-type takes TYPE=PERCENT, such as conn=10, and not '%s'",
			                   text);
		names[i] = arena_format(&invocation->arena, "%.*s", (int)(sign - text), text);
		TRY(error_prefix(option_store(invocation, &(struct command_option){.kind = OPTION_NUMBER}, sign + 1,
		                              false, &limits->percents[i]),
		                 "--limit-type"));
	}
	return NULL;
}

/* A limit on a mistyped name could never fail. */
static struct error *check_type_is_sampled(const struct diff *diff, const char *name)
{
	VEC_EACH (event, &diff->events) {
		struct cost_change change = diff_of_type(diff, event, name);
		if (change.old.samples || change.new.samples)
			return NULL;
	}
	return error_cure(
		error_new("neither %s nor %s has a sample in the type '%s'", diff->old.path, diff->new.path, name),
		"give --limit-type a name that 'hotfield diff -s type' shows");
}

static void apply_limit(struct invocation *invocation, const struct diff *diff, const struct event_diff *event,
                        const struct cost_change *change, double limit)
{
	double percent = change_percent(change);
	if (percent <= limit)
		return;
	bool is_noise = change_is_noise(change);
	const char *excuse = !is_noise               ? ""
	                     : diff_has_spread(diff) ? " but within the spread between runs; record more runs to tell"
	                                             : " but within sampling noise; record more samples to tell";
	notices_add(invocation->notices, is_noise ? NOTICE_NOTE : NOTICE_WARNING,
	            "%s%s%s rose by %.1f%%, which is above %g%%%s", event->new->name, change->label ? " in " : "",
	            change->label ? change->label : "", percent, limit, excuse);
	if (!is_noise)
		invocation->exit_code = EXIT_REGRESSED;
}

/* No row decides by itself: a better layout moves stalls from one field to another. */
static void apply_limits(struct invocation *invocation, const struct diff_settings *settings, const struct diff *diff,
                         const struct type_limits *limits)
{
	VEC_EACH (event, &diff->events) {
		if (invocation_was_given(invocation, "fail-above"))
			apply_limit(invocation, diff, event, &event->total, settings->fail_above);
		for (size_t i = 0; i < limits->names.count; i++) {
			struct cost_change change = diff_of_type(diff, event, limits->names.items[i]);
			apply_limit(invocation, diff, event, &change, limits->percents[i]);
		}
	}
}

static void judge_layout(struct invocation *invocation, const struct layout_change *change)
{
	struct notices *notices = invocation->notices;
	if (change->new.size > change->old.size)
		notices_add(notices, NOTICE_WARNING, "%s grew from %" PRIu64 " to %" PRIu64 " bytes", change->name,
		            change->old.size, change->new.size);
	if (change->new.hot_lines > change->old.hot_lines)
		notices_add(notices, NOTICE_WARNING, "the hot fields of %s went from %zu to %zu cache lines",
		            change->name, change->old.hot_lines, change->new.hot_lines);
	if (change->lost_fields)
		notices_add(notices, NOTICE_WARNING, "%s no longer has %s; save a new baseline", change->name,
		            change->lost_fields);
	if (layout_is_worse(change))
		invocation->exit_code = EXIT_REGRESSED;
}

/* The C library's structs are often hot, and are not in the program. */
static bool is_from_checked_binary(const struct layout_check *check, const struct layout_change *change)
{
	VEC_EACH (other, &check->changes)
		if (other->is_found && strcmp(other->binary, change->binary) == 0)
			return true;
	return false;
}

/* `lack` says what the new side lacks of a struct that it does not know. */
static struct error *check_layouts(struct invocation *invocation, struct layout_check *check, const char *new_path,
                                   const char *lack)
{
	size_t checked = 0;
	layout_check_run(check);
	VEC_EACH (change, &check->changes) {
		checked += change->is_found;
		if (change->is_found)
			judge_layout(invocation, change);
		else
			notices_add(invocation->notices,
			            is_from_checked_binary(check, change) ? NOTICE_WARNING : NOTICE_NOTE,
			            "%s is not checked: %s has %s", change->name, new_path, lack);
	}
	if (!check->changes.count)
		return error_cure(
			error_new("%s: no struct is hot in it, so there is no layout to check", check->baseline->path),
			"record a build that has -g, and save that as the baseline");
	return checked ? NULL
	               : error_cure(error_new("%s: has none of the structs that are hot in %s", new_path,
	                                      check->baseline->path),
	                            "name the same program, built with -g");
}

static struct error *need_layouts(const struct diff_runs *runs)
{
	const struct json_report *report = diff_runs_lacking(runs, NULL);
	return report ? error_cure(error_new("%s: a report in JSON has no layouts to check", report->path),
	                           "make it with 'hotfield save'")
	              : NULL;
}

static struct diff_view view_from(struct invocation *invocation, const struct diff_settings *settings,
                                  const struct layout_check *check)
{
	bool is_limited = settings->format == FORMAT_TEXT || invocation_was_given(invocation, "percent-limit");
	return (struct diff_view){settings->format, is_limited ? settings->percent_limit : 0,
	                          invocation_wants_colour(invocation),
	                          .layouts = settings->checks_layout ? check : NULL};
}

static bool is_binary(const char *path)
{
	AUTO_UNMAP struct span contents = {0};
	error_free(input_map(path, &contents));
	return contents.size >= SELFMAG && memcmp(contents.bytes, ELFMAG, SELFMAG) == 0;
}

/* Where source files have different structs of one name, it is the one beside the code that used it. */
static const struct type *record_in_binary(const void *binary, const struct type *old, struct name_list users)
{
	struct image *image = (struct image *)binary;
	const struct type *only = debuginfo_record_named(image_debuginfo(image), type_bare_name(old));
	for (size_t i = 0; !only && i < users.count; i++) {
		const struct symbol *user = image_symbol_named(image, users.items[i]);
		struct type_list near = user ? debuginfo_records_near(image_debuginfo(image), user->range.start)
		                             : (struct type_list){0};
		VEC_EACH (record, &near)
			if (!(*record)->is_declaration && strcmp(type_bare_name(*record), type_bare_name(old)) == 0)
				return *record;
	}
	return only;
}

static struct error *compare_with_binary(struct invocation *invocation, const struct diff_settings *settings,
                                         struct diff_runs *old, const char *path)
{
	if (invocation_was_given(invocation, "fail-above") || settings->type_limits.count ||
	    settings->format == FORMAT_CSV)
		return usage_error(
			invocation,
			"%s is a binary, which has no costs: --fail-above, --limit-type and CSV need recordings of it",
			path);
	struct image_search search = complete_image_search(invocation, &settings->profile.search);
	AUTO_IMAGE_SET struct image_set *images = image_set_new(&search, invocation->notices);
	struct image *image;
	TRY(image_set_open(images, path, &image));
	if (!image_debuginfo(image))
		return error_cure(error_new("%s has no debug information", path), "build it with -g");
	TRY(diff_runs_load(invocation, &settings->profile, (struct profile_wants){.layouts = true}, old));
	AUTO_LAYOUT_CHECK struct layout_check check = {&old->side, record_in_binary, image};
	TRY(check_layouts(invocation, &check, path, "no single definition of it"));
	struct diff_view view = view_from(invocation, settings, &check);
	diff_write(invocation_output(invocation), &(struct diff){old->side, {path}, lasting_dimension("type")}, &view);
	return NULL;
}

static struct error *compare_runs(struct invocation *invocation, const struct diff_settings *settings,
                                  struct diff_runs *old, struct diff_runs *new)
{
	const struct dimension *key;
	struct type_limits limits;
	TRY(parse_type_limits(invocation, &settings->type_limits, &limits));
	TRY(choose_key(invocation, settings->sort, old, new, &key));
	TRY(limits.names.count ? need_key(old, new, "type") : NULL);
	struct profile_wants wants =
		wants_joined(key->wants, (struct profile_wants){.types = limits.names.count > 0,
	                                                        .layouts = settings->checks_layout});
	TRY(diff_runs_load(invocation, &settings->profile, wants, old));
	TRY(diff_runs_load(invocation, &settings->profile, wants, new));
	AUTO_DIFF struct diff diff = {old->side, new->side, key};
	TRY(diff_compare(&diff, invocation->notices));
	VEC_EACH (name, &limits.names)
		TRY(check_type_is_sampled(&diff, *name));
	AUTO_LAYOUT_CHECK struct layout_check check = {&old->side, record_in_runs, &new->side};
	if (settings->checks_layout)
		TRY(check_layouts(invocation, &check, new->side.path,
		                  "no sample in it; name the new binary in its place"));
	struct diff_view view = view_from(invocation, settings, &check);
	view.types = limits.names;
	diff_write(invocation_output(invocation), &diff, &view);
	apply_limits(invocation, settings, &diff, &limits);
	return NULL;
}

static struct error *run_diff(struct invocation *invocation, void *given)
{
	const struct diff_settings *settings = given;
	const string_list *operands = &invocation->operands;
	if (operands->count != 0 && operands->count != 2)
		return usage_error(
			invocation,
			"diff compares two files, OLD and NEW; for several runs, name a folder or @LIST for each");
	const char *new_path = operands->count ? operands->items[1] : "perf.data";
	AUTO_DIFF_RUNS struct diff_runs old = {0}, new = {0};
	TRY(diff_runs_find(invocation, operands->count ? operands->items[0] : "perf.data.old", &old));
	TRY(diff_runs_find(invocation, new_path, &new));
	TRY(settings->checks_layout ? need_layouts(&old) ?: need_layouts(&new) : NULL);
	return settings->checks_layout && is_binary(new_path)
	               ? compare_with_binary(invocation, settings, &old, new_path)
	               : compare_runs(invocation, settings, &old, &new);
}

static const struct command_option options[] = {
	{"sort", 's', OPTION_TEXT, offsetof(struct diff_settings, sort), "KEY",
         "Compare by typeoff (type and field name; the default), type, sym, dso or alloc", key_names},
	{"fail-above", 0, OPTION_NUMBER, offsetof(struct diff_settings, fail_above), "PERCENT",
         "Exit with 4 if the total rose by more than this, and by more than noise"},
	{"limit-type", 0, OPTION_PATHS, offsetof(struct diff_settings, type_limits), "TYPE=PERCENT",
         "The same for the cost of one type; repeat it for more"},
	{"check-layout", 0, OPTION_FLAG, offsetof(struct diff_settings, checks_layout), NULL,
         "Exit with 4 if a struct that is hot in OLD has grown, or has its hot fields on more cache lines; NEW may be "
         "a binary"},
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
		       "within noise. OLD and NEW are recordings, saved profiles, or reports in --format=json; they "
		       "default to "
		       "perf.data.old and perf.data. A folder or @LIST gives a side several runs, whose spread then "
		       "counts as noise.",
	.examples = "hotfield diff before.data after.data\nhotfield diff -s sym before.data after.data\n"
		    "# In CI, with five recordings in each folder:\n"
		    "hotfield diff --fail-above=5 --limit-type=conn=10 old/ new/\n"
		    "# Without running anything, against a profile from 'hotfield save':\n"
		    "hotfield diff --check-layout baseline.hf ./app\n",
	.options = options,
	.defaults = &(struct diff_settings){.percent_limit = 0.5},
	.settings_size = sizeof(struct diff_settings),
	.run = run_diff,
};
