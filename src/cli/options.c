#include "cli/options.h"

#include "base/compare_text.h"
#include "cli/option_value.h"
#include "cli/released_options.h"

#include <ctype.h>
#include <getopt.h>
#include <unistd.h>

static const char *const colour_choices[] = {"auto", "always", "never", NULL};

#define COMMON(member) offsetof(struct common_settings, member)
const struct command_option common_options[] = {
	{"jobs", 'j', OPTION_COUNT, COMMON(jobs), "N", "Use N threads (default: one for each CPU)"},
	{"color", 0, OPTION_CHOICE, COMMON(colour), "WHEN", "When to colour the output", colour_choices},
	{"stdio-color", 0, OPTION_CHOICE, COMMON(colour), "WHEN", NULL, colour_choices},
	{"no-pager", 0, OPTION_FLAG, COMMON(no_pager), NULL, "Do not send the output through $PAGER"},
	{"help", 'h', OPTION_FLAG, COMMON(help), NULL, "Show the command's help"},
	{0},
};

/* One way to type an option. */
struct spelling {
	const char *name;
	const struct command_option *option;
	void *setting;
	bool negated;
};

/* getopt_long() returns this plus a long spelling's index; less is a letter. */
enum { FIRST_LONG_CODE = 256 };

typedef VEC(struct option) long_option_list;

struct parser {
	struct invocation *invocation;
	const struct command *command;
	VEC(struct spelling) spellings;
	long_option_list long_options, released_options;
	const char *letters;
};

static void parser_free(struct parser *parser)
{
	VEC_FREE(&parser->spellings);
	VEC_FREE(&parser->long_options);
	VEC_FREE(&parser->released_options);
}

static void flatten_into(option_list *list, const struct command_option *options, size_t base)
{
	for (; options && (options->name || options->letter || options->group); options++) {
		struct command_option placed = *options;
		placed.offset += base;
		if (options->kind == OPTION_GROUP)
			flatten_into(list, options->group, placed.offset);
		else
			VEC_PUSH(list, placed);
	}
}

option_list options_flattened(const struct command_option *options)
{
	option_list list = {0};
	flatten_into(&list, options, 0);
	return list;
}

bool option_needs_value(const struct command_option *option)
{
	if (option->kind == OPTION_IGNORED)
		return option->value_name != NULL;
	return option->kind != OPTION_FLAG && option->kind != OPTION_OPTIONAL;
}

/* 0 where it has no such name. */
static int code_in(const long_option_list *options, const char *name)
{
	VEC_EACH (option, options)
		if (option->name && strcmp(option->name, name) == 0)
			return option->val;
	return 0;
}

static void add_spelling(struct parser *parser, struct spelling spelling)
{
	int code = FIRST_LONG_CODE + (int)parser->spellings.count;
	int argument = option_needs_value(spelling.option) ? required_argument : optional_argument;
	VEC_PUSH(&parser->spellings, spelling);
	if (!spelling.name)
		return;
	struct option option = {spelling.name, argument, NULL, code};
	if (!code_in(&parser->long_options, spelling.name))
		VEC_PUSH(&parser->long_options, option);
	if (option_was_released(parser->command->name, spelling.option->name) &&
	    !code_in(&parser->released_options, spelling.name))
		VEC_PUSH(&parser->released_options, option);
}

/* Where two options have one name or letter, the first has it. */
static void add_options(struct parser *parser, const option_list *options, char *settings)
{
	struct arena *arena = &parser->invocation->arena;
	VEC_EACH (option, options) {
		add_spelling(parser, (struct spelling){option->name, option, settings + option->offset});
		const char *colons = option->kind == OPTION_OPTIONAL ? "::" : "";
		if (option->letter)
			parser->letters = arena_format(arena, "%s%c%s", parser->letters, option->letter,
			                               option_needs_value(option) ? ":" : colons);
	}
	VEC_EACH (option, options) {
		if (option->kind != OPTION_FLAG || !option->name)
			continue;
		struct spelling opposite = {NULL, option, settings + option->offset, true};
		bool is_negative = strncmp(option->name, "no-", 3) == 0;
		opposite.name = is_negative ? option->name + 3 : arena_format(arena, "no-%s", option->name);
		add_spelling(parser, opposite);
		opposite.name = arena_format(arena, "no%s", option->name);
		if (parser->command->single_dash_names)
			add_spelling(parser, opposite);
	}
}

static const struct spelling *spelling_named(const struct parser *parser, const char *name)
{
	VEC_EACH (spelling, &parser->spellings)
		if (spelling->name && strcmp(spelling->name, name) == 0)
			return spelling;
	return NULL;
}

static const struct spelling *spelling_of(const struct parser *parser, int code)
{
	/* Recording commands also have perf's -j, whose values are words. */
	if (code == 'j' && isdigit((uint8_t)*optarg))
		return spelling_named(parser, "jobs");
	if (code >= FIRST_LONG_CODE)
		return &parser->spellings.items[code - FIRST_LONG_CODE];
	VEC_EACH (spelling, &parser->spellings)
		if (code && spelling->option->letter == code)
			return spelling;
	return NULL;
}

static struct error *unknown_option(const struct parser *parser, const char *word)
{
	struct arena *arena = &parser->invocation->arena;
	if (optopt)
		return usage_error(parser->invocation, "unknown option '-%c'", optopt);
	const char *name = arena_format(arena, "%.*s", (int)strcspn(word, "="), word), *longer = NULL;
	AUTO_VEC string_list known = {0};
	VEC_EACH (option, &parser->long_options) {
		VEC_PUSH(&known, option->name ? arena_format(arena, "--%s", option->name) : NULL);
		if (option->name && starts_with(*VEC_LAST(&known), name))
			longer = longer ? arena_format(arena, "%s, --%s", longer, option->name) : *VEC_LAST(&known);
	}
	if (longer)
		return error_cure(usage_error(parser->invocation, "option '%s' is ambiguous", name), "choose from %s",
		                  longer);
	return unknown_word_error(parser->invocation, "option", name, known.items);
}

/* -stdio would otherwise be taken for -s tdio. */
static struct error *check_dashes(const struct parser *parser, const char *word)
{
	const char *name = arena_format(&parser->invocation->arena, "%.*s", (int)strcspn(word + 1, "="), word + 1);
	if (parser->command->single_dash_names || !spelling_named(parser, name))
		return NULL;
	return error_cure(usage_error(parser->invocation, "unknown option '-%s'", name), "did you mean '--%s'?", name);
}

static struct error *stray_operand(const struct parser *parser, const char *word)
{
	struct error *error = usage_error(parser->invocation, "unexpected argument '%s'", word);
	if (spelling_named(parser, "input") && access(word, F_OK) == 0)
		return error_cure(error, "to read that file, put -i before it");
	return error;
}

static struct error *take_option(struct parser *parser, int code, char **words)
{
	const char *typed = words[optind - 1], *value = optarg;
	if (code == ':')
		return usage_error(parser->invocation, "option '%s' needs a value", typed);
	const struct spelling *spelling = spelling_of(parser, code);
	if (!spelling)
		return unknown_option(parser, typed);
	const struct command_option *option = spelling->option;
	bool may_take_next = option->kind == OPTION_OPTIONAL && !parser->command->operands;
	if (may_take_next && !value && words[optind] && words[optind][0] != '-')
		value = words[optind++];
	struct error *error = option_store(parser->invocation, option, value, spelling->negated, spelling->setting);
	if (!option->name)
		return error_prefix(error, "-%c", option->letter);
	VEC_PUSH(&parser->invocation->given, option->name);
	return error_prefix(error, "--%s", option->name);
}

/* A newer option may have the name of a released flag's opposite, as --types has beside export's --no-types. */
static bool means_released_flag(const struct parser *parser, int code)
{
	int taken = code == ':' ? optopt : code;
	int released =
		taken >= FIRST_LONG_CODE ? code_in(&parser->released_options, spelling_of(parser, taken)->name) : 0;
	return released && released != taken &&
	       (code == ':' || !optarg || optarg[0] == '-' || option_is_truth_value(optarg));
}

/* What newer options have made ambiguous is read again, as the release read it. */
static int next_option(const struct parser *parser, int count, char **words)
{
	__typeof__(getopt_long) *read_option = parser->command->single_dash_names ? getopt_long_only : getopt_long;
	int at = optind, code = read_option(count, words, parser->letters, parser->long_options.items, NULL);
	if ((code != '?' || optopt) && !means_released_flag(parser, code))
		return code;
	optind = at;
	return read_option(count, words, parser->letters, parser->released_options.items, NULL);
}

struct error *options_parse(struct invocation *invocation, const struct command *command, char **words, void *settings,
                            struct common_settings *common)
{
	AUTO_VEC option_list own = options_flattened(command->options), shared = options_flattened(common_options);
	/* "+" stops at the first operand and "-" returns each in its place, so `words` keeps its order. */
	CLEANUP(parser_free)
	struct parser parser = {invocation, command, .letters = command->options_end_at_operand ? "+:" : "-:"};
	add_options(&parser, &own, settings);
	add_options(&parser, &shared, (char *)common);
	VEC_PUSH(&parser.long_options, (struct option){0});
	VEC_PUSH(&parser.released_options, (struct option){0});

	int count = 0;
	while (words[count])
		count++;
	for (int at = optind, code; (code = next_option(&parser, count, words)) != -1; at = optind) {
		if (code == 1) {
			VEC_PUSH(&invocation->operands, optarg);
			continue;
		}
		TRY(check_dashes(&parser, words[at]));
		TRY(take_option(&parser, code, words));
	}
	for (int i = optind; i < count; i++)
		VEC_PUSH(&invocation->operands, words[i]);
	/* So that the operands can serve as an argv. */
	VEC_PUSH(&invocation->operands, NULL);
	invocation->operands.count--;
	if (invocation->operands.count && !command->operands && !common->help)
		return stray_operand(&parser, invocation->operands.items[0]);
	return NULL;
}

void options_release(const struct command *command, void *settings)
{
	AUTO_VEC option_list options = options_flattened(command->options);
	VEC_EACH (option, &options)
		if (option->kind == OPTION_LIST || option->kind == OPTION_TEXTS || option->kind == OPTION_PATHS)
			VEC_FREE((string_list *)((char *)settings + option->offset));
}

bool invocation_was_given(const struct invocation *invocation, const char *option_name)
{
	VEC_EACH (name, &invocation->given)
		if (strcmp(*name, option_name) == 0)
			return true;
	return false;
}
