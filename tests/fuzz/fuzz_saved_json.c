/* A saved report, as `diff` reads it. */
#include "fuzz.h"
#include "report/saved_report.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_SAVED_REPORT struct saved_report report = {"input"};
	struct span text = {data, size};
	if (!looks_like_json(text) || !succeeded(saved_report_parse(&report, text)))
		return 0;
	for (enum cost_key key = 0; key < COST_KEY_COUNT; key++) {
		AUTO_COST_SHEET struct cost_sheet sheet = cost_sheet_new("input", key);
		if (saved_report_has_key(&report, key))
			succeeded(saved_report_add_costs(&report, NULL, &sheet));
	}
	return 0;
}
