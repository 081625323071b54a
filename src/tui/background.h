/* Inside tui/: builds the pages that analyse something on threads of their own, so that keys are still answered. */
#pragma once
#include "tui/page.h"

/* Zero-initialise it. */
struct background {
	VEC(struct page_job *) jobs;
	bool wants_last; /* Else all are abandoned. */
};

/* It abandons the page that was started before. The request's profile and ingest must stay until it is idle. */
void background_start(struct background *background, const struct page_request *request);
/* False if the page is not ready within that time. */
bool background_take(struct background *background, unsigned milliseconds, struct page *page);
bool background_is_idle(struct background *background);
/* Waits for every thread. */
void background_free(struct background *background);
