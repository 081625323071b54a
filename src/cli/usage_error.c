/* Errors in what was typed, and guesses at what was meant. */
#include "base/compare_text.h"
#include "base/output_file.h"
#include "base/own_files.h"
#include "cli/command.h"

#include <ctype.h>
#include <sys/param.h>

enum { WORD_LIMIT = 64, LISTED_CHOICES_LIMIT = 24 };

struct error *usage_error(struct invocation *invocation, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	AUTO_FREE char *message = string_vformat(format, arguments);
	va_end(arguments);
	invocation->exit_code = EXIT_USAGE;
	return error_new("%s", message);
}

/* Insertions, deletions, changes and swaps of neighbours, ignoring case. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t a_length = strnlen(a, WORD_LIMIT), b_length = strnlen(b, WORD_LIMIT);
	uint8_t cost[WORD_LIMIT + 1][WORD_LIMIT + 1];
	for (size_t i = 0; i <= WORD_LIMIT; i++)
		cost[i][0] = cost[0][i] = (uint8_t)i;
	for (size_t i = 1; i <= a_length; i++) {
		for (size_t j = 1; j <= b_length; j++) {
			bool differs = tolower((uint8_t)a[i - 1]) != tolower((uint8_t)b[j - 1]);
			int best = MIN(cost[i - 1][j - 1] + differs, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = (uint8_t)best;
		}
	}
	return cost[a_length][b_length];
}

const char *nearest_word(const char *word, const char *const *known)
{
	size_t letters = strlen(word + strspn(word, "-"));
	size_t tolerance = 1 + MIN(letters / 4, 2), least = SIZE_MAX;
	const char *nearest = NULL;
	for (; *known; known++) {
		size_t distance = edit_distance(word, *known);
		bool is_start = letters >= 2 && starts_with(*known, word);
		if ((is_start || (distance <= tolerance && distance < letters)) && distance < least) {
			least = distance;
			nearest = *known;
		}
	}
	return nearest;
}

struct error *unknown_word_error(struct invocation *invocation, const char *what, const char *word,
                                 const char *const *known)
{
	struct error *error = usage_error(invocation, "unknown %s '%s'", what, word);
	const char *nearest = nearest_word(word, known);
	if (nearest)
		return error_cure(error, "did you mean '%s'?", nearest);
	const char *listed = known[0];
	for (size_t i = 1; listed && known[i]; i++)
		listed = i < LISTED_CHOICES_LIMIT ? arena_format(&invocation->arena, "%s, %s", listed, known[i]) : NULL;
	return listed ? error_cure(error, "choose from %s", listed) : error;
}

struct error *refuse_together(struct invocation *invocation, const char *option, const char *const *others)
{
	for (; *others && invocation_was_given(invocation, option); others++)
		if (invocation_was_given(invocation, *others))
			return error_cure(usage_error(invocation, "--%s does not go with --%s", option, *others),
			                  "run the command once for each");
	return NULL;
}

struct error *open_output(struct invocation *invocation, const char *path, enum file_kind kind,
                          struct output_file *output)
{
	struct error *error = output_open_replacing(path, kind, output);
	if (error && file_kind_of(path) != FILE_OTHER && file_kind_of(path) != kind)
		invocation->exit_code = EXIT_USAGE;
	return error;
}
