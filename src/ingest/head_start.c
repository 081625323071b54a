#include "ingest/head_start.h"

#include "base/clock.h"
#include "base/input_file.h"
#include "ingest/sampled_calls.h"
#include "ingest/site_index.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>

struct head_start {
	const char *path;
	struct ingest_options options;
	uint64_t older_file;      /* When the recording that this one replaces was written. */
	struct ingest *knowledge; /* The last round's, with the sites of all. */
	pthread_t thread;
	bool is_running;
	sem_t stop;
};

/* The recorder describes the kernel, JIT code and files without a build id only later. */
static bool note_spot(void *context, const struct located_sample *located)
{
	struct ingest *ingest = context;
	struct spot spot = spot_of(ingest, located);
	if (spot.image && image_kind(spot.image) == IMAGE_FILE && image_recorded_build_id(spot.image)->size)
		site_index_add_spot(ingest->index, &spot);
	return true;
}

static void analyse_round(struct head_start *start)
{
	static const struct workers alone = {1};
	struct ingest *ingest = ingest_new(&start->options);
	if (start->knowledge)
		ingest_take_knowledge(ingest, start->knowledge);
	else
		ingest->index->calls = sampled_calls_new(ingest->typeflow, start->options.workers->count);
	start->knowledge = ingest;
	ingest->workers = &alone;
	/* That the file is not yet whole is no news. What is wrong with a binary still is. */
	struct notices *of_binaries = ingest->notices;
	ingest->notices = NULL;
	error_free(ingest_open(ingest, start->path, 0, &(struct input_skips){1}));
	ingest->notices = of_binaries;
	VEC_EACH (input, &ingest->inputs)
		machine_walk(input->machine, &alone, NULL, note_spot, ingest);
	site_index_resolve(ingest, &alone);
}

/* Each round reads the file from its start, so the pauses double. */
static void *analyse_in_rounds(void *context)
{
	struct head_start *start = context;
	for (unsigned pause = 1;; pause *= 2) {
		struct timespec until = timespec_of(seconds_now() + pause);
		if (TEMP_FAILURE_RETRY(sem_clockwait(&start->stop, CLOCK_MONOTONIC, &until)) == 0)
			return NULL;
		if (file_changed_at(start->path) != start->older_file)
			analyse_round(start);
	}
}

struct head_start *head_start_new(const char *path, const struct ingest_options *options)
{
	struct head_start *start = memory_zeroed(1, sizeof(*start));
	*start = (struct head_start){path, *options, file_changed_at(path)};
	start->options.notices = NULL;
	sem_init(&start->stop, 0, 0);
	/* Signals are for the recorder, but for that of a mapped file which has shrunk. */
	sigset_t blocked, before;
	sigfillset(&blocked);
	sigdelset(&blocked, SIGBUS);
	pthread_sigmask(SIG_BLOCK, &blocked, &before);
	start->is_running = pthread_create(&start->thread, NULL, analyse_in_rounds, start) == 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return start;
}

static void stop(struct head_start *start)
{
	sem_post(&start->stop);
	if (start->is_running)
		pthread_join(start->thread, NULL);
	start->is_running = false;
}

void head_start_hand_over(struct head_start *start, struct ingest *ingest)
{
	stop(start);
	if (start->knowledge)
		ingest_take_knowledge(ingest, start->knowledge);
	start->knowledge = NULL;
}

void head_start_free(struct head_start *start)
{
	if (!start)
		return;
	stop(start);
	ingest_free(start->knowledge);
	sem_destroy(&start->stop);
	free(start);
}
