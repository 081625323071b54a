/* Parsing a command's options from its tables. */
#pragma once
#include "cli/command.h"

enum colour_choice { COLOUR_AUTO, COLOUR_ALWAYS, COLOUR_NEVER };

/* What every command takes. */
struct common_settings {
	uint64_t jobs;
	enum colour_choice colour;
	bool no_pager, help;
};

extern const struct command_option common_options[];

/* Without groups: each `offset` is from the start of the whole settings. */
typedef VEC(struct command_option) option_list;

/* The caller frees the items. */
option_list options_flattened(const struct command_option *options);
bool option_needs_value(const struct command_option *option);

/* `words[0]` is the command's name. Fills in the two settings, and the invocation's operands. */
MUST_CHECK struct error *options_parse(struct invocation *invocation, const struct command *command, char **words,
                                       void *settings, struct common_settings *common);
/* Frees the lists that parsing made. */
void options_release(const struct command *command, void *settings);
