#include "tui/screen.h"

#include "base/escape.h"
#include "base/vec.h"

#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

#define NCURSES_WIDECHAR 1
#include <curses.h>

/* Long enough for an arrow key's bytes to arrive together over ssh, and short enough for Escape to feel instant. */
enum { ESCAPE_MILLISECONDS = 25 };

/* ncurses sees to SIGTSTP and SIGWINCH itself. */
static const int ending_signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGILL,  SIGABRT,   SIGBUS,  SIGFPE,
                                     SIGPIPE, SIGXFSZ, SIGSYS,  SIGTRAP, SIGVTALRM, SIGPROF, SIGIO,
                                     SIGPWR,  SIGSEGV, SIGALRM, SIGTERM, SIGUSR1,   SIGUSR2, SIGXCPU};

static struct {
	SCREEN *terminal;
	volatile sig_atomic_t is_open;
	bool has_colour, has_unicode;
	struct termios modes;
	char farewell[256]; /* What leaves the screen as it was found. */
	struct sigaction earlier[COUNT_OF(ending_signals)];
} screen;

void screen_abandon(void)
{
	if (!screen.is_open)
		return;
	screen.is_open = false;
	__attribute__((unused)) ssize_t written = write(STDOUT_FILENO, screen.farewell, strlen(screen.farewell));
	tcsetattr(STDIN_FILENO, TCSAFLUSH, &screen.modes);
}

static void restore_signals(void)
{
	for (size_t i = 0; i < COUNT_OF(ending_signals); i++)
		sigaction(ending_signals[i], &screen.earlier[i], NULL);
}

static void on_ending_signal(int number)
{
	screen_abandon();
	restore_signals();
	raise(number);
}

static void catch_signals(void)
{
	for (size_t i = 0; i < COUNT_OF(ending_signals); i++) {
		sigaction(ending_signals[i], NULL, &screen.earlier[i]);
		if (screen.earlier[i].sa_handler != SIG_IGN)
			sigaction(ending_signals[i], &(struct sigaction){.sa_handler = on_ending_signal}, NULL);
	}
}

static const char *capability(const char *name)
{
	const char *text = tigetstr(name);
	return text && (intptr_t)text != -1 ? text : "";
}

struct error *screen_check(void)
{
	if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO))
		return NULL;
	return error_cure(error_new("the browser needs a terminal, and standard %s is not one",
	                            isatty(STDOUT_FILENO) ? "input" : "output"),
	                  "use --stdio for text, or 'ssh -t' to get a terminal");
}

static void choose_colours(void)
{
	static const short colours[] = {
		[STYLE_WARM] = COLOR_GREEN, [STYLE_HOT] = COLOR_RED, [STYLE_SOURCE] = COLOR_BLUE};
	screen.has_colour = screen.has_colour && has_colors() && start_color() == OK && use_default_colors() == OK;
	for (short style = STYLE_WARM; screen.has_colour && style <= STYLE_SOURCE; style++)
		init_pair(style, colours[style], -1);
}

struct error *screen_open(bool colour)
{
	TRY(screen_check());
	setlocale(LC_CTYPE, "");
	screen.has_unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
	screen.has_colour = colour;
	tcgetattr(STDIN_FILENO, &screen.modes);
	catch_signals();
	screen.terminal = newterm(NULL, stdout, stdin);
	if (!screen.terminal || !*capability("cup")) {
		screen_close();
		return error_cure(
			error_new("the terminal '%s' is not known, or cannot move its cursor", getenv("TERM") ?: ""),
			"set TERM, as to xterm, or use --stdio for text");
	}
	snprintf(screen.farewell, sizeof(screen.farewell), "%s%s%s%s", capability("sgr0"), capability("cnorm"),
	         capability("rmkx"), capability("rmcup"));
	screen.is_open = true;
	cbreak();
	noecho();
	nonl();
	curs_set(0);
	keypad(stdscr, true);
	set_escdelay(ESCAPE_MILLISECONDS);
	choose_colours();
	return NULL;
}

void screen_close(void)
{
	if (screen.terminal) {
		endwin();
		delscreen(screen.terminal);
	}
	screen.terminal = NULL;
	screen.is_open = false;
	restore_signals();
}

unsigned screen_width(void)
{
	return (unsigned)COLS;
}

unsigned screen_height(void)
{
	return (unsigned)LINES;
}

bool screen_has_unicode(void)
{
	return screen.has_unicode;
}

static attr_t attributes_of(enum style style)
{
	if (screen.has_colour && style >= STYLE_WARM && style <= STYLE_SOURCE)
		return COLOR_PAIR(style);
	return style == STYLE_TITLE || style == STYLE_HOT ? A_BOLD
	       : style == STYLE_BAR                       ? A_REVERSE
	       : style == STYLE_DIM                       ? A_DIM
	                                                  : A_NORMAL;
}

typedef VEC(wchar_t) wide_text;

/* A character that the terminal cannot show is spelled out, byte by byte. */
static wide_text widened(const char *text)
{
	AUTO_FREE char *escaped = text_escaped(text);
	wide_text wide = {0};
	for (const char *at = escaped; *at;) {
		wchar_t character;
		size_t size =
			screen.has_unicode || !(*at & 0x80) ? mbrtowc(&character, at, strlen(at), &(mbstate_t){0}) : 0;
		if (size && size <= MB_CUR_MAX && wcwidth(character) > 0) {
			VEC_PUSH(&wide, character);
			at += size;
			continue;
		}
		char spelled[sizeof("\\xff")];
		snprintf(spelled, sizeof(spelled), "\\x%02x", (unsigned char)*at++);
		for (const char *letter = spelled; *letter; letter++)
			VEC_PUSH(&wide, (wchar_t)*letter);
	}
	return wide;
}

void screen_put_row(unsigned row, const char *text, unsigned skipped, enum style style, bool is_reversed)
{
	AUTO_VEC wide_text wide = widened(text);
	attr_t attributes = attributes_of(style) | (is_reversed ? A_REVERSE : 0);
	if (move((int)row, 0) == ERR)
		return;
	attrset(attributes);
	unsigned column = 0, shown = 0;
	VEC_EACH (character, &wide) {
		unsigned width = (unsigned)wcwidth(*character);
		column += width;
		if (column <= skipped)
			continue;
		if (shown + width > screen_width())
			break;
		addnwstr(character, 1);
		shown += width;
	}
	if (shown < screen_width())
		hline(' ' | (attributes & A_REVERSE ? attributes : 0), (int)(screen_width() - shown));
}

void screen_show(void)
{
	refresh();
}

/* After an Escape. A sequence that terminfo lacks, such as Ctrl-Up's, must not be taken for the keys that spell it. */
static int read_unknown_sequence(void)
{
	wint_t key;
	timeout(0);
	int kind = get_wch(&key);
	if (kind == KEY_CODE_YES)
		ungetch((int)key);
	else if (kind == OK && key != '[')
		unget_wch((wchar_t)key);
	if (kind != OK || key != '[')
		return KEYS_ESCAPE;
	while (get_wch(&key) == OK && key >= ' ' && key < '@')
		;
	static const char finals[] = "ABCDHF";
	static const int keys[] = {KEYS_UP, KEYS_DOWN, KEYS_RIGHT, KEYS_LEFT, KEYS_HOME, KEYS_END};
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (key == (wint_t)finals[i])
			return keys[i];
	return KEYS_NONE;
}

int screen_read_key(int milliseconds)
{
	static const int special[][2] = {
		{KEY_UP, KEYS_UP},           {KEY_DOWN, KEYS_DOWN},     {KEY_PPAGE, KEYS_PAGE_UP},
		{KEY_NPAGE, KEYS_PAGE_DOWN}, {KEY_HOME, KEYS_HOME},     {KEY_END, KEYS_END},
		{KEY_LEFT, KEYS_LEFT},       {KEY_RIGHT, KEYS_RIGHT},   {KEY_ENTER, KEYS_ENTER},
		{KEY_BACKSPACE, KEYS_ERASE}, {KEY_RESIZE, KEYS_RESIZED}};
	wint_t key;
	if (!screen.is_open)
		return KEYS_HUNG_UP;
	timeout(milliseconds);
	int kind = get_wch(&key);
	if (kind == ERR) {
		struct pollfd input = {STDIN_FILENO};
		return !screen.is_open || poll(&input, 1, 0) > 0 ? KEYS_HUNG_UP : KEYS_NONE;
	}
	for (size_t i = 0; kind == KEY_CODE_YES && i < COUNT_OF(special); i++)
		if ((int)key == special[i][0])
			return special[i][1];
	if (kind == KEY_CODE_YES)
		return KEYS_NONE;
	if (key == CTRL('L'))
		wrefresh(curscr);
	return key == '\r' || key == '\n'     ? KEYS_ENTER
	       : key == '\033'                ? read_unknown_sequence()
	       : key == CTRL('U')             ? KEYS_ERASE_LINE
	       : key == '\177' || key == '\b' ? KEYS_ERASE
	                                      : (int)key;
}
