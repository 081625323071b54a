#include "cli/option_value.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

static int choice_index(const char *const *choices, const char *text)
{
	for (int i = 0; choices[i]; i++)
		if (strcasecmp(choices[i], text) == 0)
			return i;
	return -1;
}

static const char *const false_then_true[] = {"false", "true", "no", "yes", "0", "1", "off", "on", NULL};

bool option_is_truth_value(const char *text)
{
	return choice_index(false_then_true, text) >= 0;
}

static struct error *store_flag(struct invocation *invocation, const char *text, bool negated, bool *setting)
{
	int index = choice_index(false_then_true, text ? text : "true");
	if (index < 0)
		return usage_error(invocation, "'%s' is neither true nor false", text);
	*setting = (index % 2 == 1) != negated;
	return NULL;
}

static struct error *store_count(struct invocation *invocation, const char *text, uint64_t *setting)
{
	char *end;
	errno = 0;
	*setting = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
	if (!isdigit((uint8_t)*text) || *end)
		return usage_error(invocation, "'%s' is not a whole number", text);
	return errno ? usage_error(invocation, "%s is too large", text) : NULL;
}

static struct error *store_number(struct invocation *invocation, const char *text, double *setting)
{
	char *end;
	*setting = strtod(text, &end);
	if (end == text || end[*end == '%'] || !isfinite(*setting) || *setting < 0)
		return usage_error(invocation, "'%s' is not a number of 0 or more", text);
	return NULL;
}

/* To the next comma; one inside brackets, as in "map<int, long>", is part of the item. */
static size_t item_length(const char *text)
{
	size_t depth = 0, length = 0;
	for (; text[length] && (depth || text[length] != ','); length++) {
		if (strchr("<({", text[length]))
			depth++;
		else if (depth && strchr(">)}", text[length]))
			depth--;
	}
	return depth ? strcspn(text, ",") : length;
}

static void store_list(struct arena *arena, const char *text, string_list *setting)
{
	VEC_RESERVE(setting, 1); /* An empty list that was given then has a capacity. */
	while (*(text += strspn(text, ", \t\r\n"))) {
		size_t length = item_length(text), trimmed = length;
		while (trimmed && isspace((uint8_t)text[trimmed - 1]))
			trimmed--;
		VEC_PUSH(setting, arena_format(arena, "%.*s", (int)trimmed, text));
		text += length;
	}
}

struct error *option_store(struct invocation *invocation, const struct command_option *option, const char *text,
                           bool negated, void *setting)
{
	if (option->kind == OPTION_FLAG)
		return store_flag(invocation, text, negated, setting);
	text = text ? text : "";
	switch (option->kind) {
	case OPTION_TEXT:
	case OPTION_OPTIONAL:
	case OPTION_PATH:
		*(const char **)setting = text;
		return NULL;
	case OPTION_TEXTS:
	case OPTION_PATHS:
		VEC_PUSH((string_list *)setting, text);
		return NULL;
	case OPTION_LIST:
		store_list(&invocation->arena, text, setting);
		return NULL;
	case OPTION_COUNT:
		return store_count(invocation, text, setting);
	case OPTION_NUMBER:
		return store_number(invocation, text, setting);
	case OPTION_CHOICE:
		*(int *)setting = choice_index(option->choices, text);
		return *(int *)setting < 0 ? unknown_word_error(invocation, "value", text, option->choices) : NULL;
	default:
		return NULL;
	}
}
