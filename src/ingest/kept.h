/* Profiles in the user's cache. Each is found only by the same hotfield with the same search options, and only while
 * every file that it was worked out from is the same. See docs/internals/cache.md. */
#pragma once
#include "base/cache.h"
#include "ingest/load.h"

/* The start of every key. It is empty where nothing can be kept. */
cache_key kept_key_start(const struct image_search *search);
/* A finished profile, or NULL. */
struct profile *kept_read(const struct cache *cache, const char *kind, const cache_key *key);
/* For a finished profile. See files_seen_write() for the last two. */
void kept_write(const struct cache *cache, const char *kind, const cache_key *key, const struct profile *profile,
                bool (*matters)(const void *context, const char *path), const void *context);

/* For the whole result of profile_load(). It is empty where that is not worth keeping. */
cache_key kept_key_of_load(const struct load_options *options);
