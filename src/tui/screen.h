/* The terminal as rows of text, through ncurses. There is one, so these functions take no handle. */
#pragma once
#include "base/error.h"

#include <stdbool.h>

enum style { STYLE_PLAIN, STYLE_TITLE, STYLE_DIM, STYLE_WARM, STYLE_HOT, STYLE_SOURCE, STYLE_BAR };

/* Other keys are their characters. */
enum screen_key {
	KEYS_NONE = -1, /* The time ran out. */
	KEYS_UP = 0x110000,
	KEYS_DOWN,
	KEYS_PAGE_UP,
	KEYS_PAGE_DOWN,
	KEYS_HOME,
	KEYS_END,
	KEYS_LEFT,
	KEYS_RIGHT,
	KEYS_ENTER,
	KEYS_ESCAPE,
	KEYS_ERASE,
	KEYS_ERASE_LINE,
	KEYS_RESIZED,
	KEYS_HUNG_UP,
};

/* An error where standard input and output are not a terminal that can move its cursor. */
MUST_CHECK struct error *screen_check(void);
/* From here on every signal that ends or stops the program first gives the terminal back. */
MUST_CHECK struct error *screen_open(bool colour);
void screen_close(void);
/* Gives the terminal back at once, for a program that is about to end. Safe in a signal's handler, and when it is not
 * open. */
void screen_abandon(void);

unsigned screen_width(void);
unsigned screen_height(void);
bool screen_has_unicode(void);
/* The text is untrusted; `skipped` of its columns are scrolled off to the left. */
void screen_put_row(unsigned row, const char *text, unsigned skipped, enum style style, bool is_reversed);
void screen_show(void);
/* A negative wait has no end. */
int screen_read_key(int milliseconds);
