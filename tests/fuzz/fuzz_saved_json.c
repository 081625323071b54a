/* A report in JSON, as `diff` reads it. */
#include "fuzz.h"
#include "ingest/json_report.h"
#include "query/diff.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const keys[] = {"typeoff", "type", "sym", "dso"};
	AUTO_JSON_REPORT struct json_report report = {"input"};
	AUTO_PROFILE struct profile *profile = profile_new();
	struct span text = {data, size};
	if (!looks_like_json(text) || !succeeded(json_report_parse(&report, text)) ||
	    !succeeded(json_report_to_profile(&report, profile)))
		return 0;
	AUTO_SELECTED struct selected *selected = select_samples(profile, &(struct selection){0});
	const struct selected *runs[] = {selected, selected};
	if (!succeeded(diff_check_run("input", selected)))
		return 0;
	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		AUTO_DIFF struct diff diff = {
			{"old", {runs, 1}}, {"new", {runs, 1 + i % 2}}, lasting_dimension(keys[i])};
		if (json_report_has_key(&report, keys[i]))
			succeeded(diff_compare(&diff, NULL));
	}
	return 0;
}
