#include "cli/help.h"

#include "cli/command_list.h"
#include "cli/options.h"
#include "report/text.h"
#include "version.h"

#include <ctype.h>

enum { PAGE_WIDTH = 100, HELP_COLUMN = 32 };

/* Fills lines from column `indent`, where the cursor already is. Lines of the text that are longer are wrapped. */
static void put_wrapped(FILE *out, const char *text, size_t indent)
{
	for (;;) {
		size_t length = strcspn(text, "\n");
		if (length > PAGE_WIDTH - indent) {
			const char *space = memrchr(text, ' ', PAGE_WIDTH - indent + 1);
			length = space ? (size_t)(space - text) : strcspn(text, " \n");
		}
		fprintf(out, "%.*s\n", (int)length, text);
		text += length + (text[length] != '\0');
		if (!*text)
			return;
		text_repeat(out, ' ', indent);
	}
}

const char *help_option_synopsis(struct arena *arena, const struct command_option *option)
{
	const char *names = option->name ? arena_format(arena, "--%s", option->name) : "";
	if (option->letter)
		names = arena_format(arena, "-%c%s%s", option->letter, option->name ? ", " : "", names);
	const char *value = option->value_name ? option->value_name : "VALUE";
	if (option->kind == OPTION_OPTIONAL)
		return arena_format(arena, "%s[%s%s]", names, option->name ? "=" : "", value);
	return option_needs_value(option) ? arena_format(arena, "%s %s", names, value) : names;
}

static bool has_word(const char *text, const char *word)
{
	for (const char *at = text; (at = strstr(at, word)); at++)
		if ((at == text || !isalpha((uint8_t)at[-1])) && !isalpha((uint8_t)at[strlen(word)]))
			return true;
	return false;
}

const char *help_option_text(struct arena *arena, const struct command_option *option)
{
	const char *help = arena_format(arena, "%c%s", toupper(option->help[0]), option->help + 1), *text = help;
	bool names_every_choice = true;
	for (size_t i = 0; option->choices && option->choices[i]; i++) {
		names_every_choice &= has_word(option->help, option->choices[i]);
		text = arena_format(arena, "%s%s%s", text, i ? ", " : ": ", option->choices[i]);
	}
	return names_every_choice ? help : text;
}

static void put_options(FILE *out, const char *title, const struct command_option *table)
{
	AUTO_ARENA struct arena arena = {0};
	AUTO_VEC option_list options = options_flattened(table);
	if (options.count)
		fprintf(out, "\n%s:\n", title);
	VEC_EACH (option, &options) {
		if (!option->help)
			continue;
		int used = fprintf(out, "  %s%s", option->letter ? "" : "    ", help_option_synopsis(&arena, option));
		if (used > HELP_COLUMN - 2)
			fprintf(out, "\n%*s", HELP_COLUMN, "");
		else
			fprintf(out, "%*s", HELP_COLUMN - used, "");
		put_wrapped(out, help_option_text(&arena, option), HELP_COLUMN);
	}
}

void help_for_command(FILE *out, const struct command *command)
{
	fprintf(out, "Usage: hotfield %s [OPTION...]%s%s\n", command->name, command->operands ? " " : "",
	        command->operands ? command->operands : "");
	for (const char *const *alias = command->aliases; alias && *alias; alias++)
		fprintf(out, "   or: hotfield %s ...\n", *alias);
	fputc('\n', out);
	put_wrapped(out, command->description, 0);
	put_options(out, "Options", command->options);
	put_options(out, "Options of every command", common_options);
	fputs("\nExamples:\n", out);
	text_lines(out, "  ", command->examples);
}

void help_overview(FILE *out)
{
	fputs("Usage: hotfield COMMAND [OPTION...]\n"
	      "   or: hotfield --version\n\n" HOTFIELD_DESCRIPTION ".\n\nCommands:\n",
	      out);
	for (const struct command *const *command = commands; *command; command++)
		fprintf(out, "  %-14s %s\n", (*command)->name, (*command)->summary);
	fputs("\nExamples:\n"
	      "  # Which fields cost a program its time?\n"
	      "  hotfield run -- ./program\n"
	      "  # Then look closer at that recording\n"
	      "  hotfield annotate --data-type\n"
	      "  hotfield report --html profile.html\n"
	      "\n'hotfield help COMMAND' gives a command's options and examples.\n",
	      out);
}
