/* Building JSON documents with json-c: always valid UTF-8, and safe to print.
 * Each json_add_*() adds a member to an object, or with a NULL `key` an element to an array. Keys are ASCII. */
#pragma once
#include "base/memory.h"
#include "base/schema.h"

#include <json-c/json_object.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define AUTO_JSON CLEANUP(json_release)

/* {"schema": "hotfield/KIND", "schema_version": 1, "generator": "hotfield 0.2.0"} */
NEVER_NULL struct json_object *json_document(const char *kind);
/* A bare object, as for one line of JSON Lines. */
NEVER_NULL struct json_object *json_record(void);
void json_release(struct json_object **document);

NEVER_NULL struct json_object *json_add_object(struct json_object *parent, const char *key);
NEVER_NULL struct json_object *json_add_array(struct json_object *parent, const char *key);
/* NULL gives null. A byte that is not UTF-8 becomes U+FFFD. */
void json_add_text(struct json_object *parent, const char *key, const char *text);
void json_add_unsigned(struct json_object *parent, const char *key, uint64_t value);
/* null unless `is_known`. */
void json_add_if_known(struct json_object *parent, const char *key, bool is_known, uint64_t value);
void json_add_signed(struct json_object *parent, const char *key, int64_t value);
/* "0x1f0", since many readers round numbers past 2^53. */
void json_add_address(struct json_object *parent, const char *key, uint64_t value);
/* With at most four decimals; null where it is not finite. */
void json_add_number(struct json_object *parent, const char *key, double value);
void json_add_bool(struct json_object *parent, const char *key, bool value);

/* Indented, or on one line; both end with a newline. */
void json_write(FILE *out, struct json_object *document);
void json_write_line(FILE *out, struct json_object *document);
