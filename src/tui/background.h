/* Inside tui/: builds a page that analyses something on a thread of its own, so that keys are still answered. It builds
 * one at a time, since pages share the ingest, which is not thread-safe. */
#pragma once
#include "tui/page.h"

/* Zero-initialise it. */
struct background {
	bool is_busy;
	pthread_t thread;
	struct page_request request;
	struct subject subject;
	struct page page;
};

/* Unless it is busy. The request's profile and ingest must stay until the page is taken. */
void background_start(struct background *background, const struct page_request *request);
/* False if no page is ready within that time. */
bool background_take(struct background *background, unsigned milliseconds, struct page *page);
/* Waits for the thread. */
void background_free(struct background *background);
