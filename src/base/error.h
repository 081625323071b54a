/* Errors are returned values: a function that can fail returns NULL, or an error that the caller owns. */
#pragma once
#include "base/memory.h"

#include <stdint.h>

struct error {
	char *message; /* Names the file and the cause. Untrusted text: escape it for a terminal. */
	char *cure;    /* What the user can do, or NULL. */
	int errnum;    /* The errno behind it, or 0. */
};

#define MUST_CHECK __attribute__((warn_unused_result))
#define TRY(expression)                                                                                                \
	do {                                                                                                           \
		struct error *try_error = (expression);                                                                \
		if (try_error)                                                                                         \
			return try_error;                                                                              \
	} while (0)

NEVER_NULL struct error *error_new(const char *format, ...) PRINTF_LIKE(1);
/* Appends ": " and the text of `errnum`. */
NEVER_NULL struct error *error_system(int errnum, const char *format, ...) PRINTF_LIKE(2);
/* "PATH: at byte 0x1f0: ..." */
NEVER_NULL struct error *error_at(const char *path, uint64_t position, const char *format, ...) PRINTF_LIKE(3);
/* These two change `error` and return it; NULL passes through. */
struct error *error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2);
struct error *error_cure(struct error *error, const char *format, ...) PRINTF_LIKE(2);
void error_free(struct error *error);
