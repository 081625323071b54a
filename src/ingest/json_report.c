#include "ingest/json_report.h"

#include "base/notices.h"
#include "base/schema.h"

#include <json-c/json_object.h>
#include <json-c/json_tokener.h>

#define SAVE_AGAIN "save it with 'hotfield report --format=json'"

enum { SIZE_LIMIT = 256 << 20, DEPTH_LIMIT = 32 };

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

static struct error *check_schema(const struct json_report *report)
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

struct error *json_report_parse(struct json_report *report, struct span contents)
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

void json_report_free(struct json_report *report)
{
	json_object_put(report->document);
}

bool json_report_has_key(const struct json_report *report, const char *key)
{
	static const char *const coarser[][2] = {
		{"typeoff", "type"}, {"typecln", "type"}, {"symoff", "sym"}, {"sym", "dso"}, {"symoff", "dso"}};
	struct json_object *sort = member(report->document, "sort", json_type_array);
	for (size_t i = 0; i < json_object_array_length(sort); i++) {
		const char *name = json_object_get_string(json_object_array_get_idx(sort, i));
		if (name && strcmp(name, key) == 0)
			return true;
		for (size_t pair = 0; name && pair < COUNT_OF(coarser); pair++)
			if (strcmp(coarser[pair][0], name) == 0 && strcmp(coarser[pair][1], key) == 0)
				return true;
	}
	return false;
}

static uint32_t add_site(struct profile *profile, struct json_object *row)
{
	const char *dso = text_member(row, "dso"), *symbol = text_member(row, "symbol");
	struct code_location location = {NO_ID, .function = NO_ID};
	dso = dso ? dso : "[unknown]";
	location.binary = profile_add(profile, TABLE_BINARIES, &(struct binary){dso, 0, dso, dso});
	if (symbol)
		location.function = profile_add(profile, TABLE_FUNCTIONS,
		                                &(struct function){location.binary, {0}, symbol, symbol, NO_ID});
	struct answer_row answer = {NO_ID, .attribution = {ATTRIBUTION_NO_ACCESS,
	                                                   .name = text_member(row, "type") ?: "(unknown)",
	                                                   .field = text_member(row, "field")}};
	uint32_t at = profile_add(profile, TABLE_LOCATIONS, &location),
		 id = profile_add(profile, TABLE_ANSWERS, &answer);
	return profile_add(profile, TABLE_SITES, &(struct site){at, at, id, id});
}

static void add_remark(const struct json_report *report, struct profile *profile, enum notice_level level,
                       const char *text)
{
	AUTO_FREE char *whole = string_format("%s: %s", report->path, text);
	profile_add(profile, TABLE_REMARKS, &(struct remark){level, whole});
}

static struct error *add_event(const struct json_report *report, struct json_object *event, struct profile *profile)
{
	const char *name = text_member(event, "name"), *unit = text_member(event, "period_unit");
	struct json_object *rows = member(event, "rows", json_type_array);
	struct sample_counts total, listed = {0}, counts;
	if (!name || !unit || !rows || !read_counts(event, &total))
		return error_cure(error_new("%s: an event lacks its name, unit, rows or counts", report->path),
		                  SAVE_AGAIN);
	uint32_t id = (uint32_t)profile->events.count;
	for (size_t i = 0; total.samples && i < json_object_array_length(rows); i++) {
		struct json_object *row = json_object_array_get_idx(rows, i);
		if (!read_counts(row, &counts))
			return error_cure(
				error_new("%s: row %zu of %s lacks its samples or period", report->path, i + 1, name),
				SAVE_AGAIN);
		if (!counts.samples)
			continue;
		profile_add(profile, TABLE_TALLIES,
		            &(struct tally){id, add_site(profile, row), NO_ID, NO_ID, NO_CPU, .allocation = NO_ID,
		                            .counts = counts});
		counts_add(&listed, counts);
	}
	profile_add(
		profile, TABLE_EVENTS,
		&(struct profile_event){name, id, 0, id, strcmp(unit, "ns") == 0,
	                                .unlisted = {total.samples - listed.samples, total.period - listed.period}});
	if (listed.samples < total.samples)
		add_remark(report, profile, NOTICE_WARNING,
		           "was saved with a filter or a limit; the rows that it leaves out count as zero");
	return NULL;
}

struct error *json_report_to_profile(const struct json_report *report, struct profile *profile)
{
	struct json_object *events = member(report->document, "events", json_type_array);
	for (size_t i = 0; i < json_object_array_length(events); i++)
		TRY(add_event(report, json_object_array_get_idx(events, i), profile));
	if (json_object_get_boolean(member(report->document, "partial", json_type_boolean)))
		add_remark(report, profile, NOTICE_PARTIAL, "is partial: its recording was cut short or damaged");
	return profile_finish(profile);
}
