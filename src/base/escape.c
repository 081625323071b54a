#include "base/escape.h"

#include "base/memory_stream.h"
#include "base/utf8.h"

#include <string.h>

enum { ESCAPE_WIDTH = sizeof("\\x00") - 1 };

static bool needs_escape(struct character character)
{
	return !character.valid || character_is_control(character.code);
}

static size_t character_width(struct character character)
{
	return needs_escape(character) ? ESCAPE_WIDTH * (size_t)character.size : 1;
}

/* Writes up to the NUL or the `stop` byte, within `width` characters; returns the width used. */
static size_t put_until(FILE *out, const char *text, char stop, size_t width)
{
	const char *unwritten = text;
	size_t used = 0;
	while (*text && *text != stop) {
		struct character character = character_at(text);
		if (character_width(character) > width - used)
			break;
		used += character_width(character);
		if (needs_escape(character)) {
			fwrite(unwritten, 1, (size_t)(text - unwritten), out);
			for (unsigned i = 0; i < character.size; i++)
				fprintf(out, "\\x%02x", (uint8_t)text[i]);
			unwritten = text + character.size;
		}
		text += character.size;
	}
	fwrite(unwritten, 1, (size_t)(text - unwritten), out);
	return used;
}

size_t text_clipped(FILE *out, const char *text, size_t width)
{
	return put_until(out, text, '\0', width);
}

void text_put(FILE *out, const char *text)
{
	text_clipped(out, text, SIZE_MAX);
}

static void put_formatted(FILE *out, const char *format, va_list arguments)
{
	AUTO_FREE char *text = string_vformat(format, arguments);
	text_put(out, text);
}

void text_printf(FILE *out, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	put_formatted(out, format, arguments);
	va_end(arguments);
}

void text_line(FILE *out, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	put_formatted(out, format, arguments);
	va_end(arguments);
	fputc('\n', out);
}

void text_lines(FILE *out, const char *indent, const char *text)
{
	while (*text) {
		fputs(indent, out);
		put_until(out, text, '\n', SIZE_MAX);
		fputc('\n', out);
		text = strchrnul(text, '\n');
		text += *text == '\n';
	}
}

char *text_escaped(const char *text)
{
	struct memory_stream written;
	text_put(memory_stream_open(&written), text);
	return memory_stream_close(&written);
}

size_t text_width(const char *text)
{
	size_t width = 0;
	while (*text) {
		struct character character = character_at(text);
		width += character_width(character);
		text += character.size;
	}
	return width;
}

void text_padded(FILE *out, const char *text, size_t width)
{
	size_t used = text_clipped(out, text, SIZE_MAX);
	text_repeat(out, ' ', width > used ? width - used : 0);
}

void text_repeat(FILE *out, char character, size_t count)
{
	char run[64];
	memset(run, character, sizeof(run));
	for (; count > sizeof(run); count -= sizeof(run))
		fwrite(run, 1, sizeof(run), out);
	fwrite(run, 1, count, out);
}
