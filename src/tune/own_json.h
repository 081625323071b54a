/* Inside tune/: asks this same program about a recording. */
#pragma once
#include "tune/lab.h"

#include <json-c/json_object.h>

#define AUTO_ANSWER CLEANUP(answer_free)

/* `words` are a command and its options, NULL-terminated. */
MUST_CHECK struct error *ask_about(struct lab *lab, const char *recording, const char *const *words,
                                   struct json_object **answer);
void answer_free(struct json_object **answer);

/* These take NULL and missing members, and then give none, "" or 0. */
size_t answer_count(const struct json_object *object, const char *key);
struct json_object *answer_item(const struct json_object *object, const char *key, size_t index);
const char *answer_text(const struct json_object *object, const char *key);
double answer_number(const struct json_object *object, const char *key);
