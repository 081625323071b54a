#include "cli/diff_runs.h"

#include "base/input_file.h"
#include "report/unknown_causes.h"

/* Whatever is not JSON is left for the readers of recordings and saved profiles to open, or to refuse. */
static struct error *parse_if_json(struct json_report *report)
{
	AUTO_UNMAP struct span contents = {0};
	error_free(input_map(report->path, &contents));
	return looks_like_json(contents) ? json_report_parse(report, contents) : NULL;
}

struct error *diff_runs_find(struct invocation *invocation, const char *operand, struct diff_runs *runs)
{
	AUTO_VEC path_list paths = {0};
	TRY(input_list_add(&paths, operand, "", &invocation->arena));
	runs->side.path = operand;
	runs->skips = (struct input_skips){paths.count, invocation->notices};
	VEC_EACH (path, &paths) {
		struct json_report report = {*path};
		struct error *cause = parse_if_json(&report);
		if (cause)
			json_report_free(&report);
		else
			VEC_PUSH(&runs->files, (struct diff_run){report});
		TRY(input_skip(&runs->skips, cause));
	}
	return NULL;
}

const struct json_report *diff_runs_lacking(const struct diff_runs *runs, const char *key)
{
	VEC_EACH (run, &runs->files)
		if (run->report.document && (!key || !json_report_has_key(&run->report, key)))
			return &run->report;
	return NULL;
}

static struct error *load_report(struct invocation *invocation, struct diff_run *run)
{
	struct loaded *loaded = &run->loaded;
	loaded->profile = profile_new();
	TRY(json_report_to_profile(&run->report, loaded->profile));
	profile_repeat_remarks(loaded->profile, invocation->notices);
	loaded->selected = select_samples(loaded->profile, &loaded->selection);
	return NULL;
}

static struct error *load_profile(struct invocation *invocation, struct profile_settings settings, bool is_first,
                                  struct diff_run *run)
{
	const char *path = run->report.path;
	const struct loaded *loaded = &run->loaded;
	settings.inputs = (string_list){&path, 1};
	TRY(load_samples(invocation, &settings, &run->loaded));
	if (loaded->profile->is_partial)
		notices_add(invocation->notices, NOTICE_PARTIAL, "%s: is partial, so its costs are too low", path);
	bool wants_types = wants_implied(loaded->selection.wants).types, has_types = false;
	VEC_EACH (answer, &loaded->profile->answers)
		has_types |= attribution_is_typed(&answer->attribution);
	if (wants_types && !has_types && loaded->profile->sites.count)
		notices_add(invocation->notices, NOTICE_NOTE,
		            "%s: no sample has a type; build with -g, or compare by function with -s sym", path);
	else if (wants_types && is_first) /* The other runs would say the same, with other shares. */
		note_unknown_causes(loaded->selected, invocation->notices);
	return NULL;
}

struct error *diff_runs_load(struct invocation *invocation, const struct profile_settings *settings,
                             struct profile_wants wants, struct diff_runs *runs)
{
	struct selection filters = {0};
	TRY(selection_from(invocation, &settings->selection, &filters));
	if (selection_is_filtered(&filters) && diff_runs_lacking(runs, NULL))
		return error_cure(usage_error(invocation, "%s: a report in JSON has no samples to filter",
		                              diff_runs_lacking(runs, NULL)->path),
		                  "compare recordings, or profiles from 'hotfield save'");
	VEC_EACH (run, &runs->files) {
		run->loaded.selection.wants = wants;
		struct error *cause = run->report.document
		                              ? load_report(invocation, run)
		                              : load_profile(invocation, *settings, !runs->side.runs.count, run);
		cause = cause ? cause : diff_check_run(run->report.path, run->loaded.selected);
		if (!cause)
			VEC_PUSH(&runs->side.runs, run->loaded.selected);
		TRY(input_skip(&runs->skips, cause));
	}
	return NULL;
}

void diff_runs_free(struct diff_runs *runs)
{
	VEC_EACH (run, &runs->files) {
		json_report_free(&run->report);
		loaded_free(&run->loaded);
	}
	VEC_FREE(&runs->files);
	VEC_FREE(&runs->side.runs);
}
