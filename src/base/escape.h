/* Writing untrusted text for a terminal. Every control character, newline and tab included, and every byte that is
 * not UTF-8 is spelled out as "\x1b", so a name can neither drive the terminal nor forge a line. */
#pragma once
#include "base/memory.h"

#include <stdbool.h>
#include <stdio.h>

void text_put(FILE *out, const char *text);
/* These two escape the whole result, the format's own characters too; text_line() then ends the line. */
void text_printf(FILE *out, const char *format, ...) PRINTF_LIKE(2);
void text_line(FILE *out, const char *format, ...) PRINTF_LIKE(2);
/* A text of several lines, each after `indent`. */
void text_lines(FILE *out, const char *indent, const char *text);
/* The escaped text. The caller frees it. */
NEVER_NULL char *text_escaped(const char *text);

/* In characters, once escaped. */
size_t text_width(const char *text);
/* Left-aligned in at least `width` characters. */
void text_padded(FILE *out, const char *text, size_t width);
/* At most `width` characters of it; returns how many. */
size_t text_clipped(FILE *out, const char *text, size_t width);
void text_repeat(FILE *out, char character, size_t count);
