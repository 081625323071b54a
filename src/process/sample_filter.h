/* Chooses samples by when, where and in which task they were taken, as perf's --time, --cpu, --pid and --tid do. */
#pragma once
#include "base/arena.h"
#include "base/error.h"
#include "base/labels.h"
#include "base/vec.h"
#include "perfdata/sample.h"
#include "record/events/cpu_list.h"

/* In nanoseconds; both ends belong to it. */
struct time_span {
	uint64_t first, last;
};

struct time_range {
	struct time_span span;
	bool is_share;
	double from, to; /* Of each recording's time, from 0 to 1. */
};

struct task_ids {
	const uint32_t *items;
	size_t count;
};

/* What is empty or NULL lets every sample pass. */
struct sample_filter {
	struct time_ranges {
		const struct time_range *items;
		size_t count;
	} times;
	const struct cpu_list *cpus;
	struct task_ids pids, tids;
	struct label_list labels; /* These choose whole recordings. */
};

/* "START,STOP" in seconds, where either may be left out; "20%-45%"; "10%/2", the second tenth; or "10%", the first.
 * Several stand apart by spaces, and shares by commas too. */
MUST_CHECK struct error *time_ranges_parse(const char *text, struct arena *arena, struct time_ranges *ranges);
/* In a recording whose first and last samples are at the ends of `recorded`. */
struct time_span time_range_in(const struct time_range *range, struct time_span recorded);

bool filter_takes_cpu(const struct sample_filter *filter, uint32_t cpu);
bool filter_takes_task(const struct sample_filter *filter, uint32_t pid, uint32_t tid);

struct recording;
bool filter_takes_sample(const struct sample_filter *filter, const struct recording *recording,
                         const struct sample *sample);
/* An error where the filter asks for what the recording's samples do not say. */
MUST_CHECK struct error *filter_check_recording(const struct sample_filter *filter, const char *path,
                                                uint64_t sample_types);

/* Apart from its labels. */
static inline bool filter_is_empty(const struct sample_filter *filter)
{
	return !filter->times.count && !filter->cpus && !filter->pids.count && !filter->tids.count;
}
