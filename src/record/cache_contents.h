/* The builds in perf's build-id cache, and removing them. perf and the user may keep other things there, which are
 * never touched. */
#pragma once
#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

struct cached_build {
	const char *id;
	VEC(const char *) folders; /* One for each path that it was cached from. */
	uint64_t size;
	uint64_t used_at; /* When it was cached, or last recorded by hotfield; in nanoseconds since 1970. */
};

struct cache_contents {
	const char *folder;
	VEC(struct cached_build) builds; /* The least lately used first. */
	struct arena arena;
};

/* A folder that does not exist is empty. Free them after a failure too. */
MUST_CHECK struct error *cache_contents_read(const char *folder, struct cache_contents *contents);
void cache_contents_free(struct cache_contents *contents);
/* The path that one of a build's folders stands for, such as "/usr/bin/ls" or "[vdso]". */
const char *cached_path(struct cache_contents *contents, const char *build_folder);
MUST_CHECK struct error *cached_build_remove(const struct cache_contents *contents, const struct cached_build *build);
