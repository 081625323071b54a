/* One way to build and run the program, as changes to the user's own. A value: its lists never change. */
#pragma once
#include "base/arena.h"
#include "layout/source/edits.h"

/* An environment variable. `value` goes after the user's own and `separator`; with "" it replaces that. */
struct setting {
	const char *name, *separator, *value;
	bool goes_first; /* Before the user's own instead. */
};

struct setting_list {
	const struct setting *items;
	size_t count;
};

struct setup {
	struct setting_list build, run;
	struct edit_list edits; /* Their files count from the user's folder. */
	const char *folder;     /* The copy in which it was built; NULL until then. */
};

/* A setting of the same name gets the value at its end. */
struct setting_list settings_with(struct setting_list settings, struct setting more, struct arena *arena);
/* NULL where it is not set. */
const char *settings_value(struct setting_list settings, const char *name);
/* `environment` and the result are NULL-terminated lists of NAME=VALUE. */
char *const *settings_applied(struct setting_list settings, char *const *environment, struct arena *arena);
/* One line that `sh` can source. */
void setting_write(FILE *out, struct setting setting);
/* As one word for `sh`. The caller frees it. */
NEVER_NULL char *shell_quoted(const char *text);
/* Whether it stays one word without quotes. */
bool is_plain_word(const char *text);
