/* A command is one file, commands/NAME.c, that defines `const struct command NAME_command`. Parsing, --help,
 * suggestions, the man page and shell completion all come from its tables. */
#pragma once
#include "base/arena.h"
#include "base/notices.h"
#include "base/own_files.h"
#include "base/vec.h"
#include "base/workers.h"
#include "report/format.h"

#include <stdio.h>

enum exit_code { EXIT_OK, EXIT_FAILED, EXIT_USAGE, EXIT_PARTIAL, EXIT_REGRESSED };

typedef VEC(const char *) string_list;

/* What an option stores at its `offset` in the command's settings. */
enum option_kind {
	OPTION_FLAG,     /* bool; also takes --no-NAME, and --NAME=true or false */
	OPTION_TEXT,     /* const char * */
	OPTION_OPTIONAL, /* const char *: --NAME gives "", --NAME=VALUE the value; so does --NAME VALUE
	                  * in a command that takes no operands */
	OPTION_PATH,     /* const char * */
	OPTION_TEXTS,    /* string_list: one more for each use */
	OPTION_PATHS,    /* string_list: one more for each use */
	OPTION_LIST,     /* string_list: comma-separated, and one more for each use */
	OPTION_COUNT,    /* uint64_t */
	OPTION_NUMBER,   /* double; a trailing % is allowed */
	OPTION_CHOICE,   /* int: the index in `choices` */
	OPTION_IGNORED,  /* Accepted for perf's sake; takes a value if it has a `value_name`. */
	OPTION_GROUP,    /* The options of `group`, whose settings are a struct at `offset`. */
};

/* Tables end with an all-zero entry. */
struct command_option {
	const char *name;
	char letter; /* Or 0. */
	enum option_kind kind;
	size_t offset;
	const char *value_name;
	const char *help;           /* NULL hides it, as for a second spelling. */
	const char *const *choices; /* NULL-terminated. For a list or text, only for completion. */
	const struct command_option *group;
};

/* --format=text|json|csv, for an `enum output_format` at `offset`. */
#define FORMAT_OPTION(offset)                                                                                          \
	{                                                                                                              \
		"format", 0, OPTION_CHOICE, offset, "FORMAT", "How to write the result", output_format_names           \
	}

/* What a running command is given. Every command takes -j, --color, --no-pager and --help. */
struct invocation {
	const char *spelled; /* The name or alias that was typed. */
	string_list operands;
	char **command_line; /* All of argv, NULL-terminated. */
	struct workers workers;
	struct notices *notices; /* Printed at the end, or by invocation_show_notices(). */
	int exit_code;           /* For a command that has more to say than success, partial or failed. */
	string_list given;       /* The names of the options that were typed. */
	struct arena arena;      /* Lives as long as the command runs, as the settings do. */
	struct terminal *terminal;
};

struct command {
	const char *name;
	const char *const *aliases;       /* NULL-terminated, or NULL. May have two words: "mem record". */
	const char *const *program_names; /* Run under one of these names, the program is this command. */
	const char *summary;              /* One line. */
	const char *operands;             /* For the usage line: "[--] COMMAND [ARG...]". NULL: takes none. */
	const char *description;
	const char *examples; /* Lines; those that start with # are comments. */
	const struct command_option *options;
	const void *defaults; /* The settings before parsing, or NULL for zeros. */
	size_t settings_size;
	bool options_end_at_operand; /* The operands are another program's command line. */
	bool single_dash_names;      /* -binary=B means --binary=B. */
	struct error *(*run)(struct invocation *invocation, void *settings);
};

/* Standard output, through the pager on a terminal. It is flushed and checked after the command returns. */
FILE *invocation_output(struct invocation *invocation);
bool invocation_wants_colour(const struct invocation *invocation);
/* Whether the option with this long name was typed, in any of its forms. */
bool invocation_was_given(const struct invocation *invocation, const char *option_name);
void invocation_show_notices(struct invocation *invocation);
struct output_file;
/* As output_open_replacing(), whose refusal is a usage error. */
MUST_CHECK struct error *open_output(struct invocation *invocation, const char *path, enum file_kind kind,
                                     struct output_file *output);
/* An error that exits with EXIT_USAGE. */
struct error *usage_error(struct invocation *invocation, const char *format, ...) PRINTF_LIKE(2);
/* A usage error where the option was given with any of the others, which are NULL-terminated. */
MUST_CHECK struct error *refuse_together(struct invocation *invocation, const char *option, const char *const *others);
/* "unknown WHAT 'WORD'", with the nearest of the NULL-terminated `known` as a suggestion. */
struct error *unknown_word_error(struct invocation *invocation, const char *what, const char *word,
                                 const char *const *known);
/* What a mistyped word may have meant, or NULL. */
const char *nearest_word(const char *word, const char *const *known);
