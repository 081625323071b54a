/* Inside tui/: where the user is. browser.c draws it, and keys.c changes it. */
#pragma once
#include "tui/background.h"
#include "tui/browser.h"

enum { TYPED_SIZE = 256 };

/* One page on the way from a tab to the page that is shown. */
struct stop {
	struct subject subject;
	uint64_t chosen_id; /* 0 until the user moves, so that a live page's cursor stays at its top. */
	size_t cursor, top; /* Among the rows that the search finds. */
	unsigned scrolled;  /* Sideways. */
	char search[TYPED_SIZE];
	char sought[TYPED_SIZE]; /* The last search that was entered. */
	struct table toggled;
};

struct browser {
	const struct browser_options *options;
	const struct profile *profile; /* NULL until a live recording has one. */
	const struct ingest *ingest;
	uint32_t event;
	struct zoom zoom;
	VEC(struct stop) path;
	struct interner names; /* Of subjects and zooms, which outlive profiles. */

	struct page page;
	VEC(const struct page_row *) found;
	struct phases phases;
	struct background background;
	/* The page that is shown waits for an analysis. One that runs in any other state is for a page that was left.
	 */
	enum { ANALYSIS_NONE, ANALYSIS_WANTED, ANALYSIS_STARTED } analysis;
	uint64_t samples, selected_samples; /* Of the event. */
	bool needs_page, needs_strip, has_quit;

	enum { TYPING_NOTHING, TYPING_SEARCH, TYPING_PATH } typing;
	char path_to_save[TYPED_SIZE];
	enum { LIVE_RUNNING, LIVE_PAUSING, LIVE_PAUSED } live_state;
	bool saves_once_paused;
	char *message; /* Shown until the next key, or NULL. */
};

static inline struct stop *browser_here(const struct browser *browser)
{
	return VEC_LAST(&browser->path);
}

/* browser.c */
/* Finds the rows anew after a search has changed. */
void browser_find_rows(struct browser *browser);
size_t browser_body_height(void);
void browser_say(struct browser *browser, const char *format, ...) PRINTF_LIKE(2);
void browser_save(struct browser *browser);

/* keys.c */
void browser_take_key(struct browser *browser, int key);
void browser_open(struct browser *browser, struct subject subject);
void browser_leave_page(struct browser *browser);
