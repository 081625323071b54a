/* Help text, made from the command tables. */
#pragma once
#include "cli/command.h"

void help_overview(FILE *out);
void help_for_command(FILE *out, const struct command *command);

/* "-i, --input FILE", and its help with the choices. */
const char *help_option_synopsis(struct arena *arena, const struct command_option *option);
const char *help_option_text(struct arena *arena, const struct command_option *option);
