#include "cli/command_list.h"

#define COMMAND(name) extern const struct command name##_command;
#include "command_list.inc"
#undef COMMAND

#define COMMAND(name) &name##_command,
const struct command *const commands[] = {
#include "command_list.inc"
	NULL,
};
#undef COMMAND

static bool words_spell(const char *const *words, const char *spelling)
{
	size_t length = strcspn(spelling, " ");
	if (strlen(words[0]) != length || strncmp(words[0], spelling, length) != 0)
		return false;
	return !spelling[length] || (words[1] && strcmp(words[1], spelling + length + 1) == 0);
}

static struct error *unknown_command(struct invocation *invocation, const char *word, const char *const *known)
{
	static const char *const only_in_perf[] = {"evlist", "inject", "list", "lock",
	                                           "probe",  "sched",  "stat", "trace"};
	for (size_t i = 0; i < COUNT_OF(only_in_perf); i++)
		if (strcmp(word, only_in_perf[i]) == 0)
			return error_cure(
				usage_error(invocation, "'%s' is a command of perf that hotfield does not have", word),
				"use 'perf %s'; 'hotfield --help' lists hotfield's", word);
	if (strchr(word, '/'))
		return error_cure(usage_error(invocation, "unknown command '%s'", word),
		                  "to profile that program: hotfield run -- %s", word);
	return unknown_word_error(invocation, "command", word, known);
}

struct error *command_find(struct invocation *invocation, const char *const *words, const struct command **command,
                           const char **spelled)
{
	AUTO_VEC string_list known = {0};
	for (const struct command *const *each = commands; *each; each++) {
		size_t first = known.count;
		VEC_PUSH(&known, (*each)->name);
		for (const char *const *alias = (*each)->aliases; alias && *alias; alias++)
			VEC_PUSH(&known, *alias);
		for (size_t i = first; i < known.count; i++) {
			if (words_spell(words, known.items[i])) {
				*command = *each;
				*spelled = known.items[i];
				return NULL;
			}
		}
	}
	VEC_PUSH(&known, NULL);
	return unknown_command(invocation, words[0], known.items);
}

const struct command *command_for_program(const char *program_name)
{
	for (const struct command *const *each = commands; *each; each++)
		for (const char *const *name = (*each)->program_names; name && *name; name++)
			if (strcmp(*name, program_name) == 0)
				return *each;
	return NULL;
}
