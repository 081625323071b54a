#include "base/error.h"

#include <inttypes.h>
#include <string.h>

#define FORMAT_ARGUMENTS(format)                                                                                       \
	({                                                                                                             \
		va_list arguments;                                                                                     \
		va_start(arguments, format);                                                                           \
		char *formatted = string_vformat(format, arguments);                                                   \
		va_end(arguments);                                                                                     \
		formatted;                                                                                             \
	})

struct error *error_new(const char *format, ...)
{
	struct error *error = memory_zeroed(1, sizeof(*error));
	error->message = FORMAT_ARGUMENTS(format);
	return error;
}

struct error *error_system(int errnum, const char *format, ...)
{
	AUTO_FREE char *what = FORMAT_ARGUMENTS(format);
	char buffer[128];
	struct error *error = error_new("%s: %s", what, strerror_r(errnum, buffer, sizeof(buffer)));
	error->errnum = errnum;
	return error;
}

struct error *error_at(const char *path, uint64_t position, const char *format, ...)
{
	AUTO_FREE char *cause = FORMAT_ARGUMENTS(format);
	return error_new("%s: at byte %#" PRIx64 ": %s", path, position, cause);
}

struct error *error_prefix(struct error *error, const char *format, ...)
{
	if (!error)
		return NULL;
	AUTO_FREE char *prefix = FORMAT_ARGUMENTS(format);
	AUTO_FREE char *cause = error->message;
	error->message = string_format("%s: %s", prefix, cause);
	return error;
}

struct error *error_cure(struct error *error, const char *format, ...)
{
	if (!error)
		return NULL;
	char *cure = FORMAT_ARGUMENTS(format);
	free(error->cure);
	error->cure = cure;
	return error;
}

void error_free(struct error *error)
{
	if (!error)
		return;
	free(error->message);
	free(error->cure);
	free(error);
}
