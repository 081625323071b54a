/* Profiles of a recording while it is being made. One thread reads the recorder's pipe, and another analyses each
 * round of samples, remembering what it has learnt of the code, and adds it to the fading earlier ones. */
#pragma once
#include "ingest/ingest.h"

struct live_options {
	int input;       /* The recording, in perf's pipe format. The caller closes it afterwards. */
	double interval; /* Of a round, in seconds. */
	struct ingest_options ingest;
};

struct live_view {
	const struct profile *profile;
	/* Only while paused. The profile then has all of wants_to_save(), and its samples have not faded. */
	const struct ingest *ingest;
};

struct live;

NEVER_NULL struct live *live_start(const struct live_options *options);
/* Starts no more analysis. False if one is still running after that time. */
bool live_stops_within(struct live *live, double seconds);
/* Once the recorder has been told to end. It frees everything, and returns what went wrong. */
MUST_CHECK struct error *live_stop(struct live *live);

/* Whether there is a newer view. The one taken before it is then gone. */
bool live_take(struct live *live, struct live_view *view);
/* The same, but it waits for one, and is false only where none will come. */
bool live_wait(struct live *live, struct live_view *view);
/* The next view is a whole analysis of the recent samples, and the last until live_resume(). */
void live_pause(struct live *live);
void live_resume(struct live *live);
bool live_has_ended(struct live *live);
/* It ended without samples, or with an error. */
bool live_has_failed(struct live *live);
