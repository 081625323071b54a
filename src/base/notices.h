/* What the library has to tell the user short of failing. Thread-safe; the command line prints them. */
#pragma once
#include "base/error.h"

#include <stdbool.h>

enum notice_level {
	NOTICE_NOTE,
	NOTICE_WARNING,
	NOTICE_PARTIAL, /* A warning that damaged input left the result incomplete; it shows in the exit code. */
};

struct notice {
	enum notice_level level;
	char *text; /* Untrusted: escape it for a terminal. */
};

struct notices;

NEVER_NULL struct notices *notices_new(void);
void notices_free(struct notices *notices);
/* A repeated text counts once. With NULL for `notices` these two do nothing but free `error`. */
void notices_add(struct notices *notices, enum notice_level level, const char *format, ...) PRINTF_LIKE(3);
void notices_add_error(struct notices *notices, enum notice_level level, struct error *error);
/* Passes on the notices that are new since the last call, in an order that does not depend on threads. */
void notices_drain(struct notices *notices, void (*take)(void *context, const struct notice *), void *context);
/* As `take`, with other notices for its context, it hands each on to those. */
void notices_take(void *notices, const struct notice *notice);
/* Of all that were ever added. */
size_t notices_count(struct notices *notices);
bool notices_partial(struct notices *notices);
