/* From an option's text to the value in its setting. */
#pragma once
#include "cli/command.h"

/* `text` is NULL where none was given. `negated` is for a flag's opposite spelling. */
MUST_CHECK struct error *option_store(struct invocation *invocation, const struct command_option *option,
                                      const char *text, bool negated, void *setting);
/* Whether a flag would take it as its value. */
bool option_is_truth_value(const char *text);
