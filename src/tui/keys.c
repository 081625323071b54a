#include "tui/state.h"

#include <limits.h>
#include <sys/param.h>
#include <wchar.h>

enum { SIDEWAYS_STEP = 16 };

static const char *kept(struct browser *browser, const char *text)
{
	return text ? intern_string(&browser->names, text) : NULL;
}

static const struct page_row *chosen_row(const struct browser *browser)
{
	static const struct page_row none;
	return browser->found.count ? browser->found.items[browser_here(browser)->cursor] : &none;
}

static void pause_live(struct browser *browser)
{
	if (!browser->options->live || browser->live_state != LIVE_RUNNING)
		return;
	browser->live_state = LIVE_PAUSING;
	live_pause(browser->options->live);
}

void browser_open(struct browser *browser, struct subject subject)
{
	if (subject.kind == PAGE_NONE)
		return;
	subject.title = kept(browser, subject.title);
	subject.binary = kept(browser, subject.binary);
	VEC_PUSH(&browser->path, (struct stop){subject, .toggled = {sizeof(uint64_t), sizeof(uint64_t)}});
	browser->needs_page = true;
	if (page_is_analysed(subject.kind))
		pause_live(browser);
}

void browser_leave_page(struct browser *browser)
{
	table_free(&browser_here(browser)->toggled);
	browser->path.count--;
	browser->needs_page = true;
}

static void open_tab(struct browser *browser, enum page_kind kind)
{
	while (browser->path.count)
		browser_leave_page(browser);
	browser_open(browser, (struct subject){kind});
}

static void note_new_selection(struct browser *browser)
{
	browser->needs_page = browser->needs_strip = true;
}

static void zoom_in(struct browser *browser, const struct zoom *more)
{
	struct zoom *zoom = &browser->zoom;
	if (more->has_thread) {
		zoom->has_thread = true;
		zoom->tid = more->tid;
		zoom->thread_name = kept(browser, more->thread_name);
	} else if (more->has_time) {
		zoom->has_time = true;
		zoom->time = more->time;
	} else if (more->dimension) {
		zoom->dimension = more->dimension;
		zoom->value = kept(browser, more->value);
	} else {
		return;
	}
	if (more->has_time)
		pause_live(browser);
	if (browser->path.count > 1 && !more->dimension)
		browser_leave_page(browser);
	else
		open_tab(browser, PAGE_TYPES);
	note_new_selection(browser);
}

static void toggle_row(struct browser *browser)
{
	struct stop *here = browser_here(browser);
	const struct page_row *row = chosen_row(browser);
	if (!row->expands && here->subject.kind != PAGE_LAYOUT)
		return;
	uint64_t id = row->expands ? row->id : 0;
	struct table rest = {sizeof(id), sizeof(id)};
	for (size_t i = 0; i < here->toggled.count; i++)
		if (*(const uint64_t *)table_at(&here->toggled, i) != id)
			table_add(&rest, table_at(&here->toggled, i), NULL);
	if (rest.count == here->toggled.count)
		table_add(&rest, &id, NULL);
	table_free(&here->toggled);
	here->toggled = rest;
	here->chosen_id = row->id;
	browser->needs_page = true;
}

static void enter_row(struct browser *browser)
{
	const struct page_row *row = chosen_row(browser);
	browser_here(browser)->chosen_id = row->id;
	if (row->opens.kind != PAGE_NONE)
		browser_open(browser, row->opens);
	else if (row->zooms.has_thread || row->zooms.has_time || row->zooms.dimension)
		zoom_in(browser, &row->zooms);
	else if (row->expands)
		toggle_row(browser);
	else if (browser_here(browser)->subject.kind == PAGE_LAYOUT)
		browser_say(browser, "This member has no samples; + hides all that have none.");
}

static void go_back(struct browser *browser)
{
	struct stop *here = browser_here(browser);
	struct zoom *zoom = &browser->zoom;
	if (*here->search) {
		here->chosen_id = chosen_row(browser)->id;
		*here->search = '\0';
		browser_find_rows(browser);
	} else if (browser->path.count > 1) {
		browser_leave_page(browser);
	} else if (zoom_is_set(zoom)) {
		*zoom = (struct zoom){0};
		note_new_selection(browser);
	} else if (here->subject.kind != PAGE_TYPES) {
		open_tab(browser, PAGE_TYPES);
	}
}

/* It lands on a row that can be chosen, where there is one in that direction. */
static void move_by(struct browser *browser, long rows)
{
	struct stop *here = browser_here(browser);
	long last = (long)browser->found.count - 1, step = rows < 0 ? -1 : 1;
	long wanted = MAX(MIN((long)here->cursor + rows, last), 0), at = wanted;
	if (last < 0)
		return;
	while (at >= 0 && at <= last && !browser->found.items[at]->id)
		at += step;
	here->cursor = (size_t)(at >= 0 && at <= last ? at : wanted);
	here->chosen_id = chosen_row(browser)->id;
}

static bool move_cursor(struct browser *browser, int key)
{
	long page = (long)browser_body_height();
	struct stop *here = browser_here(browser);
	if (key == KEYS_UP || key == KEYS_DOWN || key == 'k' || key == 'j')
		move_by(browser, key == KEYS_UP || key == 'k' ? -1 : 1);
	else if (key == KEYS_PAGE_UP || key == KEYS_PAGE_DOWN)
		move_by(browser, key == KEYS_PAGE_UP ? -page : page);
	else if (key == KEYS_HOME || key == KEYS_END)
		move_by(browser, key == KEYS_HOME ? -INT_MAX : INT_MAX);
	else if (key == '<' || key == '>')
		here->scrolled = key == '>' ? here->scrolled + SIDEWAYS_STEP
		                            : here->scrolled - MIN(here->scrolled, SIDEWAYS_STEP);
	else
		return false;
	return true;
}

static void edit_text(char *text, int key)
{
	size_t length = strlen(text);
	char bytes[MB_LEN_MAX];
	size_t size = key >= ' ' && key < KEYS_UP ? wcrtomb(bytes, (wchar_t)key, &(mbstate_t){0}) : 0;
	if (size <= MB_LEN_MAX && length + size < TYPED_SIZE)
		*(char *)mempcpy(text + length, bytes, size) = '\0';
	if (key == KEYS_ERASE_LINE)
		*text = '\0';
	/* The later bytes of a character go with its first. */
	for (bool goes_on = key == KEYS_ERASE; goes_on && length; text[length] = '\0')
		goes_on = (text[--length] & 0xc0) == 0x80;
}

static void type_key(struct browser *browser, int key)
{
	bool is_search = browser->typing == TYPING_SEARCH;
	char *text = is_search ? browser_here(browser)->search : browser->path_to_save;
	edit_text(text, key);
	if (key == KEYS_ESCAPE && is_search)
		*text = '\0';
	if (key == KEYS_ENTER || key == KEYS_ESCAPE)
		browser->typing = TYPING_NOTHING;
	if (is_search && key == KEYS_ENTER && browser_here(browser)->subject.kind == PAGE_CALLS) {
		memcpy(browser_here(browser)->sought, text, TYPED_SIZE);
		browser->needs_page = true;
	} else if (is_search && (key == KEYS_UP || key == KEYS_DOWN)) {
		move_cursor(browser, key);
	} else if (is_search) {
		browser_find_rows(browser);
	} else if (key == KEYS_ENTER && browser->live_state == LIVE_PAUSED) {
		browser_save(browser);
	} else if (key == KEYS_ENTER) {
		browser->saves_once_paused = true;
		pause_live(browser);
	}
}

/* As in perf, the key that zooms in also zooms out. */
static void zoom_or_choose(struct browser *browser, bool *is_zoomed, enum page_kind chooser)
{
	if (*is_zoomed)
		note_new_selection(browser);
	else if (browser_here(browser)->subject.kind != chooser)
		browser_open(browser, (struct subject){chooser, chooser == PAGE_THREADS ? "Threads" : "Time"});
	*is_zoomed = false;
}

static void zoom_into_binary(struct browser *browser)
{
	const struct binary *binary = chosen_row(browser)->binary;
	if (!browser->zoom.binary_path && !binary)
		browser_say(browser, "This row has no binary to zoom into.");
	browser->zoom.binary_path = browser->zoom.binary_path || !binary ? NULL : kept(browser, binary->path);
	note_new_selection(browser);
}

/* It goes back to the last page that can be shown live. */
static void resume_live(struct browser *browser)
{
	browser->live_state = LIVE_RUNNING;
	browser->saves_once_paused = browser->zoom.has_time = false;
	live_resume(browser->options->live);
	for (size_t i = 0; i < browser->path.count; i++)
		if (page_is_analysed(browser->path.items[i].subject.kind))
			while (browser->path.count > i)
				browser_leave_page(browser);
	if (!browser->path.count)
		open_tab(browser, PAGE_TYPES);
	note_new_selection(browser);
}

static void take_live_key(struct browser *browser, int key)
{
	if (key == 'w') {
		browser->typing = TYPING_PATH;
	} else if (key == 'p' && browser->live_state == LIVE_RUNNING) {
		pause_live(browser);
	} else if (key == 'p') {
		resume_live(browser);
	}
}

static void take_command(struct browser *browser, int key)
{
	if (key >= '1' && key <= '1' + PAGE_TIMELINE - PAGE_TYPES) {
		open_tab(browser, (enum page_kind)(PAGE_TYPES + key - '1'));
	} else if (key == KEYS_ENTER || key == KEYS_RIGHT) {
		enter_row(browser);
	} else if (key == KEYS_ESCAPE || key == KEYS_LEFT || key == KEYS_ERASE) {
		go_back(browser);
	} else if (key == '+' || key == ' ') {
		toggle_row(browser);
	} else if (key == 'a' && chosen_row(browser)->code.kind == PAGE_NONE) {
		browser_say(browser, "This row has no code to annotate.");
	} else if (key == 'a') {
		browser_open(browser, chosen_row(browser)->code);
	} else if (key == '/') {
		browser->typing = TYPING_SEARCH;
	} else if (key == 'd') {
		zoom_into_binary(browser);
	} else if (key == 't') {
		zoom_or_choose(browser, &browser->zoom.has_thread, PAGE_THREADS);
	} else if (key == 'T') {
		zoom_or_choose(browser, &browser->zoom.has_time, PAGE_TIMELINE);
	} else if (key == '\t' && browser->profile && browser->profile->events.count) {
		browser->event = (browser->event + 1) % (uint32_t)browser->profile->events.count;
		note_new_selection(browser);
	} else if ((key == '?' || key == 'h') && browser_here(browser)->subject.kind != PAGE_HELP) {
		browser_open(browser, (struct subject){PAGE_HELP, "Keys"});
	} else if (browser->options->live) {
		take_live_key(browser, key);
	}
}

void browser_take_key(struct browser *browser, int key)
{
	if (key == KEYS_RESIZED)
		note_new_selection(browser);
	else if (key == KEYS_HUNG_UP || (key == 'q' && browser->typing == TYPING_NOTHING))
		browser->has_quit = true;
	else if (browser->typing != TYPING_NOTHING)
		type_key(browser, key);
	else if (!move_cursor(browser, key))
		take_command(browser, key);
}
