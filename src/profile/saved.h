/* A profile in a file: a header with the version, then its tables, column by column, as protobuf in zstd. */
#pragma once
#include "base/cursor.h"
#include "profile/profile.h"

#include <stdio.h>

enum { SAVED_PROFILE_VERSION = 1 };
/* Unpacked. It bounds the memory that a file can ask for. */
enum { SAVED_PROFILE_SIZE_LIMIT = 512 << 20 };

/* For a finished profile that has all of wants_to_save(). Equal profiles give equal bytes. */
MUST_CHECK struct error *profile_write(const struct profile *profile, FILE *out);

/* Adds the file's rows, with `order` as its place among the inputs; finish the profile afterwards. An error leaves
 * its rows as they were. */
MUST_CHECK struct error *profile_read(struct profile *profile, const char *path, struct span contents, uint32_t order);
/* The same two for any finished profile, with every column. Only for what this very program wrote and a checksum has
 * guarded since: the reader lets pass what no view could show. */
bool profile_write_as_is(const struct profile *profile, FILE *out);
/* A finished profile, or NULL. */
struct profile *profile_read_as_is(struct span contents);
/* Names the file, and the cure, in an error of profile_finish(). */
struct error *saved_profile_damage(const char *path, struct error *cause);
