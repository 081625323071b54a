#include "cli/command_list.h"
#include "cli/help.h"
#include "cli/terminal.h"
#include "version.h"

#include <sys/param.h>

enum { JOBS_LIMIT = 256 };

static struct error *parse_and_run(struct invocation *invocation, const struct command *command, char **words,
                                   void *settings)
{
	struct common_settings common = {0};
	TRY(options_parse(invocation, command, words, settings, &common));
	terminal_configure(invocation->terminal, &common);
	if (common.help) {
		help_for_command(invocation_output(invocation), command);
		return NULL;
	}
	uint64_t jobs = common.jobs ? common.jobs : workers_available();
	invocation->workers =
		(struct workers){(unsigned)MIN(jobs, JOBS_LIMIT), terminal_progress(invocation->terminal)};
	return command->run(invocation, settings);
}

static struct error *start_command(struct invocation *invocation, const struct command *command, char **words)
{
	void *settings = arena_zeroed(&invocation->arena, 1, MAX(command->settings_size, 1));
	if (command->defaults)
		memcpy(settings, command->defaults, command->settings_size);
	struct error *error = parse_and_run(invocation, command, words, settings);
	options_release(command, settings);
	if (error && !error->cure && invocation->exit_code == EXIT_USAGE)
		return error_cure(error, "see 'hotfield %s --help'", command->name);
	return error;
}

static struct error *dispatch(struct invocation *invocation, char **words)
{
	invocation->spelled = basename(words[0]);
	const struct command *command = command_for_program(invocation->spelled);
	if (command)
		return start_command(invocation, command, words);
	if (!words[1]) {
		help_overview(stderr);
		invocation->exit_code = EXIT_USAGE;
		return NULL;
	}
	if (strcmp(words[1], "--version") == 0 || strcmp(words[1], "-v") == 0 || strcmp(words[1], "version") == 0) {
		puts("hotfield " HOTFIELD_VERSION);
		return NULL;
	}
	bool asks_for_help = strcmp(words[1], "--help") == 0 || strcmp(words[1], "-h") == 0;
	if (words[1][0] == '-' && !asks_for_help)
		return error_cure(usage_error(invocation, "unknown option '%s'", words[1]),
		                  "options follow the command: see 'hotfield --help'");
	const char *const typed[] = {asks_for_help ? "help" : words[1], words[2], NULL};
	TRY(command_find(invocation, typed, &command, &invocation->spelled));
	return start_command(invocation, command, words + (strchr(invocation->spelled, ' ') ? 2 : 1));
}

static int exit_code_of(const struct invocation *invocation, bool failed)
{
	if (failed)
		return invocation->exit_code == EXIT_USAGE ? EXIT_USAGE : EXIT_FAILED;
	if (invocation->exit_code != EXIT_OK)
		return invocation->exit_code;
	return notices_partial(invocation->notices) ? EXIT_PARTIAL : EXIT_OK;
}

int main(int argc, char **argv)
{
	if (argc < 1)
		return EXIT_USAGE;
	struct terminal terminal;
	terminal_open(&terminal);
	struct invocation invocation = {.command_line = argv, .notices = notices_new(), .terminal = &terminal};
	struct error *error = dispatch(&invocation, argv);
	struct error *output_error = terminal_close(&terminal);
	if (error)
		error_free(output_error);
	else
		error = output_error;
	invocation_show_notices(&invocation);
	int code = exit_code_of(&invocation, error != NULL);
	if (error)
		terminal_show_error(&terminal, error);

	notices_free(invocation.notices);
	VEC_FREE(&invocation.operands);
	VEC_FREE(&invocation.given);
	arena_free(&invocation.arena);
	return code;
}
