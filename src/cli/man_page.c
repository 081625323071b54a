#include "cli/command_list.h"
#include "cli/help.h"
#include "cli/options.h"
#include "cli/reference.h"
#include "version.h"

static const char *const exit_codes[][2] = {
	{"0", "Success."},
	{"1", "Failure. The message names the cause."},
	{"2", "The command line was wrong."},
	{"3", "A partial result: some input was cut or damaged, and a warning says what is missing."},
	{"4", "diff found a slowdown above --fail-above."},
	{"other", "record and run pass on the status of a program that fails."},
	{NULL},
};

static const char *const environment[][2] = {
	{"PAGER", "The pager for output to a terminal (default less). Empty turns paging off."},
	{"NO_COLOR", "When it is not empty, turns colour off unless --color=always is given."},
	{"PERF_BUILDID_DIR", "The build-id cache that is shared with perf (default ~/.debug)."},
	{"XDG_CACHE_HOME", "Earlier analyses are kept in its folder hotfield (default ~/.cache)."},
	{"HOTFIELD_CACHE_MB", "The limit of that folder (default 4096). 0 turns it off, as --no-cache does."},
	{"DEBUGINFOD_URLS", "Servers to ask for missing debug files. Without it, the network is never used."},
	{NULL},
};

/* Plain text, which roff must take for neither requests nor typography. */
static void put_text(FILE *out, const char *text)
{
	static const char special[] = "\\-'`^~";
	static const char *const spelled[] = {"\\e", "\\-", "\\(aq", "\\(ga", "\\(ha", "\\(ti"};
	for (const char *at = text; *at; at++) {
		const char *found = strchr(special, *at);
		if (*at == '.' && (at == text || at[-1] == '\n'))
			fputs("\\&", out);
		if (found)
			fputs(spelled[found - special], out);
		else
			fputc(*at, out);
	}
	if (*text && text[strlen(text) - 1] != '\n')
		fputc('\n', out);
}

static void put_entry(FILE *out, const char *term, const char *meaning)
{
	fputs(".TP\n.B\n", out);
	put_text(out, term);
	put_text(out, meaning);
}

static void put_section(FILE *out, const char *title, const char *const (*entries)[2])
{
	fprintf(out, ".SH %s\n", title);
	for (; entries[0][0]; entries++)
		put_entry(out, entries[0][0], entries[0][1]);
}

static void put_options(FILE *out, const struct command_option *table)
{
	AUTO_ARENA struct arena arena = {0};
	AUTO_VEC option_list options = options_flattened(table);
	VEC_EACH (option, &options)
		if (option->help)
			put_entry(out, help_option_synopsis(&arena, option), help_option_text(&arena, option));
}

static void put_command(FILE *out, const struct command *command)
{
	fprintf(out, ".SH \"hotfield %s\"\n.B hotfield %s\n[OPTION...]\n", command->name, command->name);
	put_text(out, command->operands ? command->operands : "");
	for (const char *const *alias = command->aliases; alias && *alias; alias++)
		fprintf(out, ".br\nAlso spelled\n.BR \"hotfield %s\" .\n", *alias);
	fputs(".PP\n", out);
	put_text(out, command->description);
	put_options(out, command->options);
	fputs(".PP\nExamples:\n.RS 2\n.EX\n", out);
	put_text(out, command->examples);
	fputs(".EE\n.RE\n", out);
}

void reference_write_man_page(FILE *out)
{
	fputs(".TH HOTFIELD 1 \"\" \"hotfield " HOTFIELD_VERSION "\" \"User Commands\"\n.nh\n.ad l\n"
	      ".SH NAME\nhotfield \\- " HOTFIELD_DESCRIPTION "\n"
	      ".SH SYNOPSIS\n.B hotfield\n.I COMMAND\n[OPTION...]\n"
	      ".SH DESCRIPTION\n"
	      "hotfield samples a program, and names the struct field behind each sampled memory access.\n"
	      "It needs no hardware counters, and it reads and writes perf.data.\n"
	      "Build the program with \\-g, and start with\n.BR \"hotfield run \\-\\- ./program\" .\n"
	      ".SH COMMANDS\n",
	      out);
	for (const struct command *const *command = commands; *command; command++)
		put_entry(out, (*command)->name, (*command)->summary);
	fputs(".SH \"OPTIONS OF EVERY COMMAND\"\n", out);
	put_options(out, common_options);
	for (const struct command *const *command = commands; *command; command++)
		put_command(out, *command);
	put_section(out, "\"EXIT STATUS\"", exit_codes);
	put_section(out, "ENVIRONMENT", environment);
	fputs(".SH \"SEE ALSO\"\n.BR perf (1),\n.BR perf_event_open (2),\n.BR pahole (1)\n", out);
}
