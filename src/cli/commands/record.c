#include "cli/record_options.h"

struct settings {
	const char *output;
	struct record_settings recording;
};

static struct error *run(struct invocation *invocation, void *given)
{
	struct settings *settings = given;
	struct record_summary summary;
	settings->recording.memory |= strcmp(invocation->spelled, "record") != 0;
	TRY(record_as_asked(invocation, &settings->recording, settings->output, &summary));
	invocation->exit_code = summary.exit_status;
	return NULL;
}

static const struct command_option options[] = {
	{"output", 'o', OPTION_PATH, offsetof(struct settings, output), "FILE",
         "Where to write; - is standard output (default: perf.data)"},
	{.kind = OPTION_GROUP, .offset = offsetof(struct settings, recording), .group = record_options},
	/* Not among the shared options, since to `run` -k names vmlinux. */
	{"clockid", 'k', OPTION_TEXT, offsetof(struct settings, recording.clock), "CLOCK",
         "Take times from mono, raw, real, boot or tai; perf inject --jit needs mono"},
	{"switch-output", 0, OPTION_OPTIONAL, offsetof(struct settings, recording.switch_output), "TIME|SIZE",
         "Start another file after such a time (10m) or size (100M) and on SIGUSR2; alone, after each window of a duty "
         "cycle"},
	{"switch-max-files", 0, OPTION_COUNT, offsetof(struct settings, recording.switch_max_files), "N",
         "Keep only the latest N of those files"},
	{"buildid-dir", 0, OPTION_PATH, offsetof(struct settings, recording.cache_folder), "DIR",
         "Keep the sampled binaries here (default: ~/.debug)"},
	{0},
};

const struct command record_command = {
	.name = "record",
	.aliases = (const char *const[]){"mem record", "c2c record", NULL},
	.summary = "Sample a program into a perf.data file",
	.operands = "[--] [COMMAND [ARG...]]",
	.description = "Samples a command with its threads and children, or running processes, or the whole system, "
		       "until the command ends or Ctrl-C. An earlier file is kept as FILE.old. "
		       "The exit status is the command's. 'mem record' and 'c2c record' are 'record --mem'.",
	.examples =
		"hotfield record -- ./server --port 8080\n"
		"# Call stacks, for a program built without frame pointers\n"
		"hotfield record --call-graph dwarf -- ./program\n"
		"# Ten seconds of a running process\n"
		"hotfield record -p 1234 -- sleep 10\n"
		"# Branches for 'hotfield fdo', with or without LBR\n"
		"hotfield record -b -- ./program training-input\n"
		"# A service, day and night\n"
		"hotfield record -G system.slice/app.service --duty-cycle=10s/10m --switch-output -z -o profiles/\n",
	.options = options,
	.defaults = &(const struct settings){.output = "perf.data"},
	.settings_size = sizeof(struct settings),
	.options_end_at_operand = true,
	.run = run,
};
