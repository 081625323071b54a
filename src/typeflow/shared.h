/* What the analyses of all functions share. Hold the lock to touch any of it. */
#pragma once
#include "base/intern.h"
#include "base/lock.h"
#include "types/field.h"

struct typeflow {
	bool hides_variables;
	struct sources *sources; /* It has a lock of its own. */
	pthread_mutex_t lock;
	struct interner texts; /* Names and field paths of answers. */
	struct arena arena;
	struct table summaries;
	struct table embeddings;
};

/* NULL stays NULL. */
const char *typeflow_keep_text(struct typeflow *typeflow, const char *text);
const struct field_step *typeflow_keep_steps(struct typeflow *typeflow, const struct field_path *path);
