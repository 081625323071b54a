#include "cli/help.h"
#include "cli/command_list.h"

static struct error *run_help(struct invocation *invocation, __attribute__((unused)) void *settings)
{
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
	.examples = "hotfield help report\n",
	.run = run_help,
};
