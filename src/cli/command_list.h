/* Every command of the program. */
#pragma once
#include "cli/command.h"

/* In alphabetical order; NULL-terminated. */
extern const struct command *const commands[];

/* The command that the NULL-terminated `words` start with, by name or alias; or a usage error. */
MUST_CHECK struct error *command_find(struct invocation *invocation, const char *const *words,
                                      const struct command **command, const char **spelled);
/* The command that the program is when it runs as `program_name`, or NULL. */
const struct command *command_for_program(const char *program_name);
