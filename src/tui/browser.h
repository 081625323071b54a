/* Explores a profile by hand, in the terminal. */
#pragma once
#include "ingest/live.h"
#include "query/selection.h"

struct browser_options {
	const char *title;
	struct selection selection; /* What the user's zooming is added to. */
	bool colour;
	/* Either a profile with all of wants_to_save(), and its ingest where it has one; or a live recording. */
	const struct profile *profile;
	const struct ingest *ingest;
	struct live *live;
};

/* Until the user quits. It fails only where there is no terminal. */
MUST_CHECK struct error *browse(const struct browser_options *options);
