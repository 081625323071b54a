#include "unit.h"

#include <string.h>

void assert_succeeds(struct error *error)
{
	if (error)
		fail_msg("unexpected error: %s", error->message);
}

void assert_fails_with(struct error *error, const char *part_of_message)
{
	if (!error)
		fail_msg("expected an error with '%s'", part_of_message);
	else if (!strstr(error->message, part_of_message))
		fail_msg("expected '%s' in '%s'", part_of_message, error->message);
	error_free(error);
}
