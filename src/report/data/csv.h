/* Writing CSV (RFC 4180, with LF line ends) that is safe to open in a spreadsheet or to print. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* `struct csv csv = {out};` */
struct csv {
	FILE *out;
	bool in_row;
};

/* Escapes control characters as text_put() does, and puts ' before what a spreadsheet would take for a formula.
 * NULL is an empty cell. */
void csv_text(struct csv *csv, const char *text);
void csv_unsigned(struct csv *csv, uint64_t value);
void csv_end_row(struct csv *csv);

/* A flat JSON object's keys, or its values, as cells: so that a view's two formats have one schema. */
struct json_object;
void csv_keys_of(struct csv *csv, struct json_object *object);
void csv_values_of(struct csv *csv, struct json_object *object);
