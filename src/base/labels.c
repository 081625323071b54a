#include "base/labels.h"

#include "base/compare_text.h"
#include "base/vec.h"

#include <ctype.h>

size_t label_key_size(const char *text)
{
	size_t size = 0;
	while (isalnum((unsigned char)text[size]) || (text[size] && strchr("_-./", text[size])))
		size++;
	return size;
}

bool label_is_valid(const char *text)
{
	size_t key_size = label_key_size(text);
	return key_size && text[key_size] == '=' && !strpbrk(text, "\r\n");
}

static bool have_one_key(const char *first, const char *second)
{
	return strncmp(first, second, label_key_size(first) + 1) == 0;
}

const char *labels_joined(struct label_list list, struct arena *arena)
{
	AUTO_VEC VEC(const char *) kept = {0};
	VEC_EACH (label, &list) {
		bool is_last = true;
		for (const char *const *later = label + 1; later < list.items + list.count; later++)
			is_last &= !have_one_key(*label, *later);
		if (is_last)
			VEC_PUSH(&kept, *label);
	}
	VEC_SORT(&kept, by_text);
	const char *text = NULL;
	VEC_EACH (label, &kept)
		text = arena_format(arena, "%s%s\n", text ?: "", *label);
	return text;
}

bool labels_next(const char **rest, struct label *label)
{
	while (*rest && **rest) {
		const char *line = *rest, *end = strchrnul(line, '\n'), *sign = line + label_key_size(line);
		*rest = end + (*end == '\n');
		*label = (struct label){line, sign + 1, (int)(sign - line), (int)(end - sign - 1)};
		if (sign > line && *sign == '=')
			return true;
	}
	return false;
}

struct label labels_find(const char *labels, const char *key, size_t key_size)
{
	for (struct label label; labels_next(&labels, &label);)
		if ((size_t)label.key_size == key_size && memcmp(label.key, key, key_size) == 0)
			return label;
	return (struct label){0};
}

static bool has_label(const char *labels, const char *wanted)
{
	size_t key_size = label_key_size(wanted);
	const char *value = wanted + key_size + 1;
	struct label found = labels_find(labels, wanted, key_size);
	return strlen(value) == (size_t)found.value_size && strncmp(value, found.value ?: "", strlen(value)) == 0;
}

bool labels_match(const char *labels, struct label_list wanted)
{
	VEC_EACH (label, &wanted) {
		bool has_one = false;
		VEC_EACH (other, &wanted)
			has_one |= have_one_key(*label, *other) && has_label(labels, *other);
		if (!has_one)
			return false;
	}
	return true;
}

struct error *no_labelled_input_error(void)
{
	return error_cure(error_new("no recording has the labels that --label names"),
	                  "'hotfield report --header-only' shows the labels of each");
}
