#include "elf/symbol_suffix.h"

#include "base/memory.h"

#include <string.h>

/* A word counts only with its number where it always has one, as Go's "main.part" is a name of its own. */
static const struct suffix {
	const char *word;
	enum suffix_kind kind;
	bool needs_number;
} suffixes[] = {
	{".__uniq", SUFFIX_UNIQUE, true},    {".llvm", SUFFIX_RENAMED, true},
	{".lto_priv", SUFFIX_RENAMED, true}, {".localalias", SUFFIX_RENAMED, false},
	{".isra", SUFFIX_CLONE, true},       {".constprop", SUFFIX_CLONE, true},
	{".part", SUFFIX_CLONE, true},       {".specialized", SUFFIX_CLONE, true},
	{".cold", SUFFIX_FRAGMENT, false},   {".__part", SUFFIX_FRAGMENT, true},
	{".eh", SUFFIX_FRAGMENT, false},
};

/* Of the suffix at `dot`, with its number; 0 if it is none of these kinds. */
static size_t suffix_length(const char *dot, unsigned kinds)
{
	size_t length = 1 + strcspn(dot + 1, ".");
	size_t digits = dot[length] ? strspn(dot + length + 1, "0123456789") : 0;
	for (const struct suffix *suffix = suffixes; suffix < suffixes + COUNT_OF(suffixes); suffix++)
		if ((suffix->kind & kinds) && strlen(suffix->word) == length && memcmp(dot, suffix->word, length) == 0)
			return digits ? length + 1 + digits : suffix->needs_number ? 0 : length;
	return 0;
}

/* No name is a suffix alone. */
static const char *next_dot(const char *at)
{
	return *at ? strchr(at + 1, '.') : NULL;
}

size_t length_before_suffixes(const char *name, unsigned kinds)
{
	for (const char *dot = next_dot(name); dot; dot = next_dot(dot))
		if (suffix_length(dot, kinds))
			return (size_t)(dot - name);
	return strlen(name);
}

size_t length_without_last_suffix(const char *name, size_t length, unsigned kinds)
{
	for (const char *dot = next_dot(name); dot && dot < name + length; dot = next_dot(dot))
		if (dot + suffix_length(dot, kinds) == name + length)
			return (size_t)(dot - name);
	return length;
}

/* Each kind is applied once, and the unique name comes first. */
size_t length_before_renaming(const char *name)
{
	size_t length = length_without_last_suffix(name, strlen(name), SUFFIX_RENAMED);
	return length_without_last_suffix(name, length, SUFFIX_UNIQUE);
}

size_t length_before_shown_suffixes(const char *name)
{
	static const char *const openings[] = {" [clone .", " (.llvm."};
	size_t length = length_before_suffixes(name, SUFFIX_ANY);
	for (size_t i = 0; i < COUNT_OF(openings); i++) {
		const char *opening = strstr(name, openings[i]);
		if (opening && opening < name + length)
			length = (size_t)(opening - name);
	}
	return length;
}

bool has_suffix(const char *name, unsigned kinds)
{
	return name[length_before_suffixes(name, kinds)] != '\0';
}
