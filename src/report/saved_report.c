#include "report/saved_report.h"

#include "report/data/json.h"

#include <json-c/json_tokener.h>

#define SAVE_AGAIN "save it with 'hotfield report --format=json'"

enum { SIZE_LIMIT = 256 << 20, DEPTH_LIMIT = 32 };

const char *const cost_key_names[] = {[COST_BY_FIELD] = "typeoff",
                                      [COST_BY_TYPE] = "type",
                                      [COST_BY_SYMBOL] = "sym",
                                      [COST_BY_DSO] = "dso",
                                      [COST_KEY_COUNT] = NULL};

/* Editors and shells may put a byte order mark and blank lines before it. */
static struct span without_preamble(struct span text)
{
	size_t at = text.size >= 3 && memcmp(text.bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
	while (at < text.size && text.bytes[at] && strchr(" \t\r\n", text.bytes[at]))
		at++;
	return at ? (struct span){text.bytes + at, text.size - at} : text;
}

bool looks_like_json(struct span contents)
{
	struct span text = without_preamble(contents);
	return text.size && *text.bytes == '{';
}

static struct json_object *member(struct json_object *object, const char *key, enum json_type type)
{
	struct json_object *value = NULL;
	return json_object_object_get_ex(object, key, &value) && json_object_is_type(value, type) ? value : NULL;
}

static const char *text_member(struct json_object *object, const char *key)
{
	return json_object_get_string(member(object, key, json_type_string));
}

static bool read_counts(struct json_object *object, struct sample_counts *counts)
{
	struct json_object *samples = member(object, "samples", json_type_int),
			   *period = member(object, "period", json_type_int);
	*counts = (struct sample_counts){json_object_get_uint64(samples), json_object_get_uint64(period)};
	return samples && period && json_object_get_int64(samples) >= 0 && json_object_get_int64(period) >= 0;
}

static struct error *check_schema(const struct saved_report *report)
{
	const char *schema = text_member(report->document, "schema");
	struct json_object *version = member(report->document, "schema_version", json_type_int);
	if (!schema || strcmp(schema, "hotfield/report") != 0 || !version)
		return error_cure(error_new("%s: is JSON, but not a saved report", report->path), SAVE_AGAIN);
	if (json_object_get_int(version) != JSON_SCHEMA_VERSION)
		return error_cure(error_new("%s: has schema version %d, and this hotfield reads version %d",
		                            report->path, json_object_get_int(version), JSON_SCHEMA_VERSION),
		                  SAVE_AGAIN);
	if (!member(report->document, "sort", json_type_array) || !member(report->document, "events", json_type_array))
		return error_cure(error_new("%s: lacks the list \"sort\" or \"events\"", report->path), SAVE_AGAIN);
	return NULL;
}

struct error *saved_report_parse(struct saved_report *report, struct span contents)
{
	struct span text = without_preamble(contents);
	if (text.size > SIZE_LIMIT)
		return error_cure(error_new("%s: is larger than the limit of %d MiB", report->path, SIZE_LIMIT >> 20),
		                  "compare the recordings themselves");
	struct json_tokener *tokener = json_tokener_new_ex(DEPTH_LIMIT);
	if (!tokener)
		memory_exhausted();
	report->document = json_tokener_parse_ex(tokener, (const char *)cursor_of(text).at, (int)text.size);
	enum json_tokener_error problem = json_tokener_get_error(tokener);
	size_t end = contents.size - text.size + json_tokener_get_parse_end(tokener);
	json_tokener_free(tokener);
	if (problem == json_tokener_success && end == contents.size)
		return check_schema(report);
	const char *cause = problem == json_tokener_continue  ? "it is truncated"
	                    : problem == json_tokener_success ? "more follows the report"
	                                                      : json_tokener_error_desc(problem);
	return error_cure(error_at(report->path, end, "is not valid JSON: %s", cause), SAVE_AGAIN);
}

void saved_report_free(struct saved_report *report)
{
	json_release(&report->document);
}

bool saved_report_has_key(const struct saved_report *report, enum cost_key key)
{
	static const char *const sources[COST_KEY_COUNT][4] = {
		[COST_BY_FIELD] = {"typeoff"},
		[COST_BY_TYPE] = {"type", "typeoff", "typecln"},
		[COST_BY_SYMBOL] = {"sym", "symoff"},
		[COST_BY_DSO] = {"dso", "sym", "symoff"},
	};
	struct json_object *sort = member(report->document, "sort", json_type_array);
	for (size_t i = 0; i < json_object_array_length(sort); i++) {
		const char *name = json_object_get_string(json_object_array_get_idx(sort, i));
		for (const char *const *source = sources[key]; name && *source; source++)
			if (strcmp(*source, name) == 0)
				return true;
	}
	return false;
}

static struct error *add_event(const struct saved_report *report, struct json_object *event, struct notices *notices,
                               struct cost_sheet *sheet)
{
	const char *name = text_member(event, "name"), *unit = text_member(event, "period_unit");
	struct json_object *rows = member(event, "rows", json_type_array);
	struct sample_counts total, listed = {0}, counts;
	if (!name || !unit || !rows || !read_counts(event, &total))
		return error_cure(error_new("%s: an event lacks its name, unit, rows or counts", report->path),
		                  SAVE_AGAIN);
	if (!total.samples)
		return NULL;
	cost_sheet_add_event(sheet, name, strcmp(unit, "ns") == 0, total);
	for (size_t i = 0; i < json_object_array_length(rows); i++) {
		struct json_object *row = json_object_array_get_idx(rows, i);
		if (!read_counts(row, &counts))
			return error_cure(
				error_new("%s: row %zu of %s lacks its samples or period", report->path, i + 1, name),
				SAVE_AGAIN);
		struct cost_names names = {text_member(row, "type"), text_member(row, "field"),
		                           text_member(row, "symbol"), text_member(row, "dso")};
		if (counts.samples)
			cost_sheet_add(sheet, &names, counts);
		counts_add(&listed, counts);
	}
	if (listed.samples < total.samples)
		notices_add(notices, NOTICE_WARNING,
		            "%s: was saved with a filter or a limit; the rows that it leaves out count as zero",
		            report->path);
	return NULL;
}

struct error *saved_report_add_costs(const struct saved_report *report, struct notices *notices,
                                     struct cost_sheet *sheet)
{
	const char *key = cost_key_names[sheet->key];
	if (!saved_report_has_key(report, sheet->key))
		return error_cure(error_new("%s: was not sorted by %s", report->path, key),
		                  "save it with 'hotfield report --format=json -s %s'", key);
	struct json_object *events = member(report->document, "events", json_type_array);
	for (size_t i = 0; i < json_object_array_length(events); i++)
		TRY(add_event(report, json_object_array_get_idx(events, i), notices, sheet));
	return NULL;
}
