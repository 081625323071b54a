/* The planned events, opened for each task and CPU, and the ring buffer of each CPU that they share. */
#pragma once
#include "perfdata/encode.h"
#include "record/events/event_plan.h"
#include "record/system_file.h"

struct counter_target {
	pid_list tasks;         /* The one task -1 is the whole system. A task that has gone is left out. */
	pid_list bystanders;    /* Threads that are not sampled, but may map what the tasks run. */
	bool tasks_are_cgroups; /* They are then the descriptors of their folders. */
	bool starts_at_exec;
	bool tracks_from_exec; /* Mappings and names are followed from then, even if sampling is to wait. */
	size_t buffer_pages;   /* Or 0. */
	int alarm;             /* A descriptor that ends counters_wait(). */
};

struct counters;

/* They do not count until the exec, or until counters_enable(). */
MUST_CHECK struct error *counters_open(const struct event_plan *plan, const struct counter_target *target,
                                       struct counters **counters);
void counters_close(struct counters **counters);
void counters_enable(struct counters *counters, bool enabled);
/* All but an event that only follows mappings and names. */
void counters_pause(struct counters *counters);
/* Only the event that follows mappings and names. */
void counters_enable_tracker(struct counters *counters);
/* Sends the records of another event on that CPU to its buffer. */
bool counters_share_buffer(const struct counters *counters, int cpu, int descriptor);
/* The ids that the records of one planned event carry; none if it is on no CPU. */
const uint64_t *counters_ids(const struct counters *counters, size_t event, size_t *count);

/* Waits until a buffer is half full, the alarm can be read, or the time is up. False once every task has gone. */
bool counters_wait(struct counters *counters, int milliseconds);
/* `event` is the index of a sample's event. The record lasts as long as the call. */
typedef void record_visitor(void *context, const struct perf_event_header *record, size_t event);
void counters_drain(struct counters *counters, record_visitor *visit, void *context);
/* The kernel's own count of records that it dropped, which includes those after the last that it wrote. */
uint64_t counters_lost(const struct counters *counters);
