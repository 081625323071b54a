#include "types/short_name.h"

#include "base/compare_text.h"
#include "base/vec.h"
#include "types/library_names.h"

#include <ctype.h>

typedef VEC(char) text_buffer;

struct shortening {
	text_buffer text;
	VEC(size_t) starts; /* Of each argument of the lists that are open. */
	VEC(size_t) lists;  /* For each of those lists, the index of its first start. */
	size_t shown_depth, deepest;
};

static void append(text_buffer *text, const char *bytes, size_t length)
{
	VEC_RESERVE(text, length + 1);
	memcpy(text->items + text->count, bytes, length);
	text->count += length;
	text->items[text->count] = '\0';
}

static void replace_end(text_buffer *text, size_t start, const char *with)
{
	text->count = start;
	append(text, with, strlen(with));
}

static bool is_word_byte(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_';
}

static size_t word_start(const text_buffer *text, size_t end)
{
	while (end && is_word_byte(text->items[end - 1]))
		end--;
	return end;
}

static void respell_end(text_buffer *text)
{
	struct respellings respellings = library_name_respellings();
	VEC_EACH (respelling, &respellings) {
		size_t length = strlen(respelling->from), start = text->count - length;
		if (length > text->count || memcmp(text->items + start, respelling->from, length) != 0)
			continue;
		bool is_inside_name = start && is_word_byte(*respelling->from) &&
		                      (is_word_byte(text->items[start - 1]) || text->items[start - 1] == ':');
		if (!is_inside_name) {
			replace_end(text, start, respelling->to);
			return;
		}
	}
}

/* Rust's `<T as Trait>::method` has no template before it. */
static bool is_in_arguments(const struct shortening *shortening)
{
	size_t start = shortening->starts.items[*VEC_LAST(&shortening->lists)];
	return start > 1 &&
	       (is_word_byte(shortening->text.items[start - 2]) || shortening->text.items[start - 2] == ':');
}

static void drop_arguments(struct shortening *shortening)
{
	text_buffer *text = &shortening->text;
	const size_t *starts = &shortening->starts.items[*VEC_LAST(&shortening->lists)];
	size_t count = shortening->starts.count - *VEC_LAST(&shortening->lists), name = word_start(text, starts[0] - 1);
	size_t telling = library_telling_arguments(text->items + name, starts[0] - 1 - name);
	for (; count > 1; count--) {
		const char *last = text->items + starts[count - 1];
		if (count <= telling && !library_is_default_argument(last + (*last == ' ')))
			break;
		replace_end(text, starts[count - 1] - 1, "");
	}
	if (shortening->lists.count > shortening->shown_depth)
		replace_end(text, starts[0], "...");
	else if (shortening->lists.count > shortening->deepest)
		shortening->deepest = shortening->lists.count;
}

static void close_list(struct shortening *shortening)
{
	text_buffer *text = &shortening->text;
	if (text->items[text->count - 1] == ' ')
		replace_end(text, text->count - 1, "");
	if (is_in_arguments(shortening))
		drop_arguments(shortening);
	shortening->starts.count = shortening->lists.items[--shortening->lists.count];
}

/* A word, an operator's name, an arrow or one byte. */
static size_t token_length(const char *text)
{
	size_t length = 0;
	while (is_word_byte(text[length]))
		length++;
	if (length == strlen("operator") && strncmp(text, "operator", length) == 0)
		return length + strspn(text + length, "<=>-,");
	return length ? length : strncmp(text, "->", 2) == 0 ? 2 : 1;
}

/* Lists that are nested deeper than `*depth` lose their arguments. It becomes the depth of the deepest that did not. */
static char *shorten(const char *name, size_t *depth)
{
	struct shortening shortening = {.shown_depth = *depth};
	append(&shortening.text, "", 0);
	for (size_t length; *name; name += length) {
		length = token_length(name);
		if (*name == '>' && shortening.lists.count)
			close_list(&shortening);
		append(&shortening.text, name, length);
		if (*name == '<')
			VEC_PUSH(&shortening.lists, shortening.starts.count);
		if (*name == '<' || (*name == ',' && shortening.lists.count))
			VEC_PUSH(&shortening.starts, shortening.text.count);
		else
			respell_end(&shortening.text);
	}
	*depth = shortening.deepest;
	VEC_FREE(&shortening.starts);
	VEC_FREE(&shortening.lists);
	return shortening.text.items;
}

/* The first `separator` that lies outside all brackets, or NULL. */
static const char *find_outside_brackets(const char *name, const char *separator)
{
	for (size_t depth = 0; *name; name += token_length(name)) {
		if (!depth && starts_with(name, separator))
			return name;
		depth += strchr("<([{", *name) ? 1 : depth && strchr(">)]}", *name) ? SIZE_MAX : 0;
	}
	return NULL;
}

/* The innermost scope stays, since `find` or `operator()` says little alone. */
static void drop_outer_scopes(char *name, size_t room)
{
	const char *space = find_outside_brackets(name, " "), *scope = find_outside_brackets(name, "::");
	char *start = space && space < scope ? name + (space - name) + 1 : name;
	const char *kept = start, *next;
	for (size_t length = strlen(name); scope && length - (size_t)(kept - start) > room; scope = next) {
		next = find_outside_brackets(scope + 2, "::");
		kept = next ? scope + 2 : kept;
	}
	memmove(start, kept, strlen(kept) + 1);
}

char *short_name(const char *name, size_t room)
{
	size_t depth = TYPE_DEPTH_LIMIT;
	char *text = shorten(name, &depth);
	while (strlen(text) > room && depth--) {
		free(text);
		text = shorten(name, &depth);
	}
	drop_outer_scopes(text, room);
	return text;
}

static const struct respelling *run_at(const char *path, enum type_language language)
{
	struct respellings respellings = library_path_respellings(language);
	VEC_EACH (run, &respellings) {
		if (starts_with(path, run->from) && !is_word_byte(path[strlen(run->from)]))
			return run;
	}
	return NULL;
}

/* One member with its indexes, or a run of them. Returns what follows it. */
static const char *append_member(text_buffer *text, size_t path_start, const char *path, enum type_language language,
                                 bool keeps_indexes)
{
	const struct respelling *run = run_at(path, language);
	size_t length = run ? strlen(run->from) : strcspn(path, ".|[");
	/* A path of nothing but wrappers keeps the last. */
	if (run && !*run->to && text->count == path_start && path[length] != '.')
		run = NULL;
	if (text->count > path_start && (!run || *run->to))
		append(text, ".", 1);
	append(text, run ? run->to : path, run ? strlen(run->to) : length);
	for (path += length; *path == '['; path += *path == ']') {
		length = strcspn(path, "]");
		append(text, path, keeps_indexes ? length : 1);
		append(text, "]", 1);
		path += length;
	}
	return path;
}

static char *shorten_path(const char *path, enum type_language language, bool keeps_indexes)
{
	text_buffer text = {0};
	append(&text, "", 0);
	/* A union's members stand between bars, and "..." ends a long list of them. */
	for (size_t path_start = 0; *path && strcmp(path, "...") != 0;) {
		path = append_member(&text, path_start, path, language, keeps_indexes);
		if (*path == '|') {
			append(&text, "|", 1);
			path_start = text.count;
		}
		path += *path == '|' || (*path == '.' && strcmp(path, "...") != 0);
	}
	append(&text, path, strlen(path));
	return text.items;
}

char *short_field_path(const char *path, enum type_language language)
{
	return shorten_path(path, language, false);
}

char *short_path_with_indexes(const char *path, enum type_language language)
{
	return shorten_path(path, language, true);
}

static char *short_member_name(const char *name, enum type_language language, size_t room)
{
	const char *dot = find_outside_brackets(name, ".");
	if (!dot)
		return short_name(name, room);
	AUTO_FREE char *holder = string_format("%.*s", (int)(dot - name), name);
	AUTO_FREE char *path = short_field_path(dot + 1, language);
	AUTO_FREE char *short_holder = short_name(holder, room > strlen(path) ? room - strlen(path) - 1 : 0);
	return string_format("%s.%s", short_holder, path);
}

char *short_data_name(const char *name, enum type_language language, size_t room)
{
	text_buffer text = {0};
	for (const char *bar = name; bar; name = bar ? bar + 1 : NULL) {
		bar = find_outside_brackets(name, "|");
		AUTO_FREE char *one = string_format("%.*s", (int)(bar ? (size_t)(bar - name) : strlen(name)), name);
		AUTO_FREE char *short_one = short_member_name(one, language, room);
		append(&text, short_one, strlen(short_one));
		append(&text, "|", bar != NULL);
	}
	return text.items;
}
