#include "cli/help.h"
#include "cli/command_list.h"
#include "cli/reference.h"

static const char *const references[] = {"man", "bash", "zsh", NULL};
static void (*const reference_writers[])(FILE *out) = {reference_write_man_page, reference_write_bash_completion,
                                                       reference_write_zsh_completion};

struct help_settings {
	int reference;
};

static const struct command_option options[] = {
	{"generate", 0, OPTION_CHOICE, offsetof(struct help_settings, reference), "WHAT",
         "Write the man page, or the completion script for bash or zsh", references},
	{0},
};

static struct error *run_help(struct invocation *invocation, void *untyped_settings)
{
	const struct help_settings *settings = untyped_settings;
	if (invocation_was_given(invocation, "generate")) {
		reference_writers[settings->reference](stdout);
		return NULL;
	}
	if (!invocation->operands.count) {
		help_overview(invocation_output(invocation));
		return NULL;
	}
	const struct command *command;
	const char *spelled;
	TRY(command_find(invocation, invocation->operands.items, &command, &spelled));
	help_for_command(invocation_output(invocation), command);
	return NULL;
}

const struct command help_command = {
	.name = "help",
	.summary = "Show the commands, or one command's options and examples",
	.operands = "[COMMAND]",
	.description = "Lists the commands, or shows the options and examples of one.",
	.examples = "hotfield help report\n"
		    "# Completion for this shell, without installing\n"
		    "source <(hotfield help --generate=bash)\n",
	.options = options,
	.settings_size = sizeof(struct help_settings),
	.run = run_help,
};
