/* The latest part of a recording that is still being made, in perf's pipe format. It keeps the samples of some rounds,
 * and of the other records only those that still describe a task, so its size does not grow with time.
 * Not thread-safe. */
#pragma once
#include "base/error.h"
#include "perfdata/past_changes.h"

struct recent_round {
	byte_vector samples, changes;
};

/* Zero-initialise it. */
struct recent_records {
	byte_vector pending;             /* The start of a record that is not whole yet. */
	byte_vector preface;             /* The header, and the records that describe events. */
	VEC(struct recent_round) rounds; /* The last is still open. */
	struct past_changes older;
	size_t sample_bytes;
};

/* False where the bytes are not such a recording. */
bool recent_take(struct recent_records *recent, struct span bytes);
/* Opens another round, and forgets all but the last `kept_count` before it. */
void recent_end_round(struct recent_records *recent, size_t kept_count);
/* A file in memory: a recording of the last `round_count` rounds that have ended. */
MUST_CHECK struct error *recent_as_file(const struct recent_records *recent, size_t round_count, int *descriptor);
void recent_free(struct recent_records *recent);
