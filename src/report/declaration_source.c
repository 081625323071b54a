#include "report/declaration_source.h"

#include "report/source_text.h"

#include <ctype.h>

enum { DECLARATION_LINE_LIMIT = 10000, HEAD_LIMIT = 200, TAIL_LIMIT = 400 };

struct scan {
	char head[HEAD_LIMIT + 1], tail[TAIL_LIMIT + 1];
	size_t head_length, tail_length;
	unsigned depth;
	enum { IN_HEAD, IN_BODY, IN_TAIL, FINISHED, FAILED } part;
	bool in_comment;
};

static void take_character(struct scan *scan, char character)
{
	if (scan->part == IN_BODY) {
		scan->depth += (character == '{') - (character == '}');
		scan->part = scan->depth ? IN_BODY : IN_TAIL;
	} else if (scan->part == IN_HEAD && character == '{') {
		scan->part = IN_BODY;
		scan->depth = 1;
	} else if (character == ';') {
		scan->part = scan->part == IN_TAIL ? FINISHED : FAILED;
	} else if (scan->part == IN_HEAD && scan->head_length < HEAD_LIMIT) {
		scan->head[scan->head_length++] = character;
	} else if (scan->part == IN_TAIL && scan->tail_length < TAIL_LIMIT) {
		scan->tail[scan->tail_length++] = character;
	} else {
		scan->part = FAILED;
	}
}

static void take_line(struct scan *scan, const char *line)
{
	for (const char *at = line; *at && scan->part < FINISHED; at++) {
		if (!strncmp(at, scan->in_comment ? "*/" : "/*", 2)) {
			scan->in_comment = !scan->in_comment;
			at++;
		} else if (!scan->in_comment && !strncmp(at, "//", 2)) {
			break;
		} else if (!scan->in_comment) {
			take_character(scan, *at);
		}
	}
	if (scan->part < FINISHED)
		take_character(scan, ' ');
}

static const char *find_word(const char *text, const char *word)
{
	size_t length = strlen(word);
	for (const char *at = text; (at = strstr(at, word)); at++)
		if ((at == text || !(isalnum((unsigned char)at[-1]) || at[-1] == '_')) &&
		    !(isalnum((unsigned char)at[length]) || at[length] == '_'))
			return at;
	return NULL;
}

bool declaration_source_read(const struct type *record, struct arena *arena, struct declaration_source *source)
{
	struct type_origin origin = type_declared_at(record);
	AUTO_SOURCE_TEXTS struct source_texts texts = {0};
	struct scan scan = {0};
	struct source_line line = {origin.file, origin.line};
	for (const char *text;
	     origin.file && scan.part < FINISHED && line.line - origin.line < DECLARATION_LINE_LIMIT &&
	     (text = source_text_trimmed(&texts, line));
	     line.line++)
		take_line(&scan, text);
	const char *keyword = find_word(scan.head, record->kind == TYPE_UNION ? "union" : "struct");
	if (scan.part != FINISHED || !keyword ||
	    (type_tag(record) && *type_tag(record) && !find_word(keyword, type_tag(record))))
		return false;
	*source = (struct declaration_source){arena_format(arena, "%.*s", (int)(keyword - scan.head), scan.head),
	                                      arena_string(arena, scan.tail), line.line - 1};
	return true;
}
