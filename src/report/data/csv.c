#include "report/data/csv.h"

#include "report/text.h"

#include <inttypes.h>
#include <json-c/json.h>
#include <string.h>

static void start_cell(struct csv *csv)
{
	if (csv->in_row)
		fputc(',', csv->out);
	csv->in_row = true;
}

static bool looks_like_formula(const char *text)
{
	text += strspn(text, " ");
	return *text && strchr("=+-@", *text);
}

void csv_text(struct csv *csv, const char *text)
{
	start_cell(csv);
	AUTO_FREE char *escaped = text_escaped(text ? text : "");
	/* Some locales' spreadsheets split at semicolons. */
	const char *quote = strpbrk(escaped, ",;\"") ? "\"" : "";
	fputs(quote, csv->out);
	if (looks_like_formula(escaped))
		fputc('\'', csv->out);
	for (const char *at = escaped; *at; at++) {
		if (*at == '"')
			fputc('"', csv->out);
		fputc(*at, csv->out);
	}
	fputs(quote, csv->out);
}

void csv_unsigned(struct csv *csv, uint64_t value)
{
	start_cell(csv);
	fprintf(csv->out, "%" PRIu64, value);
}

void csv_end_row(struct csv *csv)
{
	fputc('\n', csv->out);
	csv->in_row = false;
}

void csv_keys_of(struct csv *csv, struct json_object *object)
{
	for (struct lh_entry *entry = lh_table_head(json_object_get_object(object)); entry;
	     entry = lh_entry_next(entry))
		csv_text(csv, lh_entry_k(entry));
}

void csv_values_of(struct csv *csv, struct json_object *object)
{
	for (struct lh_entry *entry = lh_table_head(json_object_get_object(object)); entry;
	     entry = lh_entry_next(entry)) {
		struct json_object *value = lh_entry_v(entry);
		if (!value || json_object_is_type(value, json_type_string)) {
			csv_text(csv, json_object_get_string(value));
		} else {
			start_cell(csv);
			fputs(json_object_get_string(value), csv->out);
		}
	}
}
