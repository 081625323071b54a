/* Loads a profile once, and prints how long that and then each of several selections take, in seconds of wall time. */
#include "ingest/load.h"
#include "query/histogram.h"

#include <stdio.h>
#include <time.h>

static double now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double time_selection(const struct profile *profile, struct selection selection, const char *keys)
{
	struct histogram_options options = {sort_keys_of(keys)};
	selection.wants = sort_keys_wants(&options.keys);
	double start = now();
	AUTO_SELECTED struct selected *selected = select_samples(profile, &selection);
	VEC_EACH (slice, &selected->events) {
		AUTO_HISTOGRAM struct histogram histogram = histogram_build(slice, &options);
		histogram_order(&histogram, false, 0);
	}
	return now() - start;
}

int main(int count, char **words)
{
	struct workers workers = {workers_available()};
	struct load_options options = {(const char *const *)words + 1, (size_t)count - 1,
	                               .ingest = {&(struct image_search){.threads = workers.count},
	                                          {.types = true, .times = true, .cpus = true},
	                                          .workers = &workers}};
	AUTO_PROFILE struct profile *profile = NULL;
	double start = now();
	struct error *error = profile_load(&options, &profile, NULL);
	if (error || !profile->threads.count) {
		fprintf(stderr, "%s\n", error ? error->message : "usage: time_selections RECORDING...");
		return 1;
	}
	printf("load %f\n", now() - start);
	struct selection by_time = {
		.samples.times = {&(struct time_range){.is_share = true, .from = 0.2, .to = 0.45}, 1}};
	struct selection by_thread = {.samples.tids = {&profile->threads.items->tid, 1}};
	printf("all %f\n", time_selection(profile, (struct selection){0}, "typeoff"));
	printf("time %f\n", time_selection(profile, by_time, "typeoff"));
	printf("thread %f\n", time_selection(profile, by_thread, "comm,dso,sym"));
	return 0;
}
