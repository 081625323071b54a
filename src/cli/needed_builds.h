/* What `archive` and `buildid-list` share: going through the inputs for the binaries that they need. */
#pragma once
#include "cli/profile_options.h"
#include "ingest/needed_images.h"

struct needs {
	const struct recording *recording;
	struct image_set *set;
	struct table images; /* Of struct needed_image. */
};

/* Over a struct profile_settings: -i and --label. Operands are inputs too. */
extern const struct command_option needed_builds_options[];

/* One recording at a time. */
MUST_CHECK struct error *visit_needs(struct invocation *invocation, struct profile_settings *settings,
                                     void (*visit)(void *context, const struct needs *needs), void *context);
