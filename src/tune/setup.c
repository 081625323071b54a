#include "tune/setup.h"

#include "base/compare_text.h"
#include "base/vec.h"

#include <ctype.h>

struct setting_list settings_with(struct setting_list settings, struct setting more, struct arena *arena)
{
	struct setting *items = ARENA_NEW(arena, struct setting, settings.count + 1);
	size_t count = 0;
	VEC_EACH (setting, &settings) {
		if (strcmp(setting->name, more.name) != 0)
			items[count++] = *setting;
		else if (*more.separator)
			more.value = arena_format(arena, "%s%s%s", setting->value, more.separator, more.value);
	}
	items[count++] = more;
	return (struct setting_list){items, count};
}

const char *settings_value(struct setting_list settings, const char *name)
{
	VEC_EACH (setting, &settings)
		if (strcmp(setting->name, name) == 0)
			return setting->value;
	return NULL;
}

char *const *settings_applied(struct setting_list settings, char *const *environment, struct arena *arena)
{
	size_t count = 0;
	while (environment[count])
		count++;
	char **entries = ARENA_NEW(arena, char *, count + settings.count + 1);
	memcpy((void *)entries, (const void *)environment, count * sizeof(*entries));
	VEC_EACH (setting, &settings) {
		const char *prefix = arena_format(arena, "%s=", setting->name);
		char **entry = entries;
		while (*entry && !starts_with(*entry, prefix))
			entry++;
		const char *own = *entry && *setting->separator ? *entry + strlen(prefix) : "";
		*entry = arena_format(arena, "%s%s%s%s", prefix, setting->goes_first ? setting->value : own,
		                      *own ? setting->separator : "", setting->goes_first ? own : setting->value);
	}
	return entries;
}

bool is_plain_word(const char *text)
{
	for (const char *at = text; *at; at++)
		if (!isalnum((unsigned char)*at) && !strchr("/._-+", *at))
			return false;
	return *text != '\0';
}

char *shell_quoted(const char *text)
{
	if (is_plain_word(text))
		return string_copy(text);
	char *quoted = memory_zeroed(strlen(text) + 1, strlen("'\\''")), *end = stpcpy(quoted, "'");
	for (; *text; text++)
		end = *text == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, text, 1);
	*end = '\'';
	return quoted;
}

void setting_write(FILE *out, struct setting setting)
{
	AUTO_FREE char *value = shell_quoted(setting.value);
	fprintf(out, "export %s=", setting.name);
	if (setting.goes_first)
		fprintf(out, "%s\"${%s:+%s$%s}\"\n", value, setting.name, setting.separator, setting.name);
	else if (*setting.separator)
		fprintf(out, "\"${%s:+$%s%s}\"%s\n", setting.name, setting.name, setting.separator, value);
	else
		fprintf(out, "%s\n", value);
}
