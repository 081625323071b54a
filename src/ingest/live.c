#include "ingest/live.h"

#include "base/clock.h"
#include "base/input_file.h"
#include "base/lock.h"
#include "ingest/freeze/freeze.h"
#include "perfdata/recent.h"
#include "profile/fading.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

/* In seconds. A change of phase shows within a few rounds, and what is dropped has a thirtieth of its weight left. */
static const double half_life = 4, lifetime = 20;

/* It is freed once neither thread nor mailbox holds it. */
struct snapshot {
	struct profile *profile;
	struct ingest *ingest; /* Of a whole analysis. */
	unsigned holders;
};

struct live {
	struct live_options options;
	pthread_t reader, analyst;

	/* The analyst's own. */
	struct ingest *knowledge; /* The last round's, with the sites of all. */
	struct snapshot *running;

	pthread_mutex_t lock; /* Guards what follows. */
	pthread_cond_t changed;
	struct recent_records recent;
	struct snapshot *offered, *taken;
	bool input_has_ended, has_ended, is_stopping, is_paused, wants_whole, is_analysing;
	struct error *error;
};

static void release(struct snapshot **held)
{
	struct snapshot *snapshot = *held;
	*held = NULL;
	if (!snapshot || --snapshot->holders)
		return;
	profile_free(snapshot->profile);
	ingest_free(snapshot->ingest);
	free(snapshot);
}

static void *read_input(void *context)
{
	struct live *live = context;
	uint8_t bytes[1 << 16];
	for (bool goes_on = true; goes_on;) {
		ssize_t size = TEMP_FAILURE_RETRY(read(live->options.input, bytes, sizeof(bytes)));
		HOLD_LOCK(&live->lock);
		goes_on = size > 0 && recent_take(&live->recent, (struct span){bytes, (size_t)size});
		live->input_has_ended = !goes_on;
		if (!goes_on)
			pthread_cond_broadcast(&live->changed);
	}
	return NULL;
}

static struct error *count_recent(struct ingest *ingest, int descriptor)
{
	AUTO_FREE char *path = string_format("/proc/self/fd/%d", descriptor);
	TRY(ingest_open(ingest, path, 0, &(struct input_skips){1}));
	ingest->described->inputs.items->path = ingest->inputs.items->recording->path = "the live recording";
	return ingest_count(ingest);
}

static struct ingest *next_round(struct live *live)
{
	struct ingest_options options = live->options.ingest;
	options.notices = NULL; /* Its profile has them. */
	struct ingest *ingest = ingest_new(&options), *last = live->knowledge;
	if (last)
		ingest_take_knowledge(ingest, last);
	return live->knowledge = ingest;
}

/* The sites of earlier rounds stay out of it. */
static void freeze_round(struct ingest *ingest, struct profile *profile)
{
	AUTO_VEC __typeof__(ingest->sites) sampled = {0};
	AUTO_TABLE struct table ids = {sizeof(uint32_t), sizeof(uint32_t)};
	VEC_EACH (tally, &ingest->tallies) {
		uint32_t id = (uint32_t)table_index(&ids, table_add(&ids, &tally->site, NULL));
		if (id == sampled.count)
			VEC_PUSH(&sampled, ingest->sites.items[tally->site]);
		tally->site = id;
	}
	SWAP(ingest->sites, sampled);
	ingest_freeze(ingest, profile);
	SWAP(ingest->sites, sampled);
}

static struct error *analyse_round(struct live *live, int descriptor, double elapsed, struct snapshot *made)
{
	struct ingest *ingest = next_round(live);
	TRY(count_recent(ingest, descriptor));
	freeze_round(ingest, made->profile);
	profile_add_faded(made->profile, live->running ? live->running->profile : NULL,
	                  (struct fading){half_life, MAX(lifetime, 2 * live->options.interval), elapsed});
	return profile_finish(made->profile);
}

static struct error *analyse_whole(struct live *live, int descriptor, struct snapshot *made)
{
	struct ingest_options options = live->options.ingest;
	options.wants = wants_to_save();
	options.notices = NULL;
	made->ingest = ingest_new(&options);
	TRY(count_recent(made->ingest, descriptor));
	ingest_freeze(made->ingest, made->profile);
	return profile_finish(made->profile);
}

/* The lock is held, but not while it works. */
static void make_snapshot(struct live *live, size_t round_count, double elapsed, bool is_whole)
{
	AUTO_CLOSE int descriptor = -1;
	struct snapshot *made = memory_zeroed(1, sizeof(*made));
	*made = (struct snapshot){profile_new(), .holders = 1};
	struct error *error = recent_as_file(&live->recent, round_count, &descriptor);
	live->is_analysing = true;
	pthread_mutex_unlock(&live->lock);
	if (!error)
		error = is_whole ? analyse_whole(live, descriptor, made)
		                 : analyse_round(live, descriptor, elapsed, made);
	pthread_mutex_lock(&live->lock);
	live->is_analysing = false;
	if (!error && is_whole == live->is_paused) {
		release(&live->offered);
		live->offered = made;
		made->holders++;
	}
	if (!error && !is_whole)
		SWAP(live->running, made);
	release(&made);
	live->error = error;
}

static void wait_for_work(struct live *live, double deadline)
{
	struct timespec until = timespec_of(deadline);
	while (!live->is_stopping && !live->wants_whole && live->has_ended)
		pthread_cond_wait(&live->changed, &live->lock);
	while (!live->is_stopping && !live->wants_whole && !live->input_has_ended && seconds_now() < deadline)
		pthread_cond_clockwait(&live->changed, &live->lock, CLOCK_MONOTONIC, &until);
}

static void *analyse(void *context)
{
	struct live *live = context;
	size_t kept_count = (size_t)ceil(lifetime / live->options.interval) + 1;
	HOLD_LOCK(&live->lock);
	for (double last = seconds_now(); !live->error && !live->is_stopping;) {
		wait_for_work(live, last + live->options.interval);
		bool is_last = live->input_has_ended, has_started = live->recent.rounds.count > 0;
		double elapsed = seconds_now() - last;
		last += elapsed;
		if (!live->is_stopping && !live->has_ended && has_started) {
			recent_end_round(&live->recent, kept_count);
			make_snapshot(live, 1, elapsed, false);
		}
		bool wants_whole = live->wants_whole;
		live->wants_whole = false;
		if (!live->is_stopping && !live->error && wants_whole && has_started)
			make_snapshot(live, kept_count, 0, true);
		live->wants_whole |= wants_whole && !has_started && !is_last;
		live->has_ended = is_last || live->error;
		pthread_cond_broadcast(&live->changed);
	}
	return NULL;
}

struct live *live_start(const struct live_options *options)
{
	struct live *live = memory_zeroed(1, sizeof(*live));
	*live = (struct live){*options, .lock = PTHREAD_MUTEX_INITIALIZER};
	pthread_cond_init(&live->changed, NULL);
	live->options.ingest.wants.times = true;
	live->reader = workers_start_behind(read_input, live);
	live->analyst = workers_start_behind(analyse, live);
	return live;
}

bool live_stops_within(struct live *live, double seconds)
{
	struct timespec until = timespec_of(seconds_now() + seconds);
	HOLD_LOCK(&live->lock);
	live->is_stopping = true;
	while (live->is_analysing && pthread_cond_clockwait(&live->changed, &live->lock, CLOCK_MONOTONIC, &until) == 0)
		;
	return !live->is_analysing;
}

struct error *live_stop(struct live *live)
{
	pthread_mutex_lock(&live->lock);
	live->is_stopping = true;
	pthread_cond_broadcast(&live->changed);
	pthread_mutex_unlock(&live->lock);
	pthread_join(live->analyst, NULL);
	pthread_join(live->reader, NULL);
	struct error *error = live->error;
	release(&live->offered);
	release(&live->taken);
	release(&live->running);
	ingest_free(live->knowledge);
	recent_free(&live->recent);
	free(live);
	return error;
}

static bool take_offered(struct live *live, struct live_view *view)
{
	if (!live->offered)
		return false;
	release(&live->taken);
	SWAP(live->taken, live->offered);
	*view = (struct live_view){live->taken->profile, live->taken->ingest};
	return true;
}

bool live_take(struct live *live, struct live_view *view)
{
	HOLD_LOCK(&live->lock);
	return take_offered(live, view);
}

bool live_wait(struct live *live, struct live_view *view)
{
	HOLD_LOCK(&live->lock);
	while (!live->offered && !live->error && !(live->has_ended && !(live->is_paused && live->running)))
		pthread_cond_wait(&live->changed, &live->lock);
	return take_offered(live, view);
}

void live_pause(struct live *live)
{
	HOLD_LOCK(&live->lock);
	live->is_paused = live->wants_whole = true;
	release(&live->offered);
	pthread_cond_broadcast(&live->changed);
}

void live_resume(struct live *live)
{
	HOLD_LOCK(&live->lock);
	live->is_paused = live->wants_whole = false;
	release(&live->offered);
}

bool live_has_ended(struct live *live)
{
	HOLD_LOCK(&live->lock);
	return live->has_ended;
}

bool live_has_failed(struct live *live)
{
	HOLD_LOCK(&live->lock);
	return live->error || (live->has_ended && !(live->running && live->running->profile->tallies.count));
}
