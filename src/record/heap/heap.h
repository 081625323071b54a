/* Follows the allocations of a command, and gives each sample the objects that it pointed into.
 *
 * The preloaded library logs every call to shared memory. The recorder holds each sample back for a round, plays the
 * calls up to its instant, and writes it with the objects; the calls themselves are only counted. */
#pragma once
#include "record/events/event_plan.h"
#include "record/mappings.h"

struct heap_recorder;

#define AUTO_HEAP_RECORDER CLEANUP(heap_recorder_free)

MUST_CHECK struct error *heap_recorder_new(const char *command, struct notices *notices, struct heap_recorder **heap);
void heap_recorder_free(struct heap_recorder **heap);
/* What to add to the command's environment, as "NAME=VALUE"; the list ends with NULL. */
char *const *heap_recorder_variables(const struct heap_recorder *heap);
/* Turns an event's attributes into those that it is written with. */
void heap_describe_event(const struct event_plan *plan, struct perf_event_attr *attr);

/* Where the recording goes. `event_id` is any of the writer's. */
struct heap_output {
	const struct event_plan *plan;
	uint64_t event_id;
	void (*take_sample)(void *context, const struct perf_event_header *sample);
	void *context;
	bool has_several_files;
};

void heap_recorder_start(struct heap_recorder *heap, pid_t command, const struct heap_output *output);
/* Each file has the counts of its own time, and every stack. */
void heap_recorder_begin_file(struct heap_recorder *heap, struct writer *writer, struct mappings *mappings);
void heap_recorder_end_file(struct heap_recorder *heap);
/* It hands the sample on later. `event` is its index in the plan. */
void heap_recorder_hold_sample(struct heap_recorder *heap, const struct perf_event_header *sample, size_t event);
/* These it only takes note of: a mapping, and the kernel's records of threads. */
void heap_recorder_note_mapping(struct heap_recorder *heap, const struct change *mapping);
void heap_recorder_note_record(struct heap_recorder *heap, const struct perf_event_header *record, uint64_t time);
/* Call it after each draining of the kernel's buffers. Returns the time of the oldest sample that it still holds, or
 * UINT64_MAX. */
uint64_t heap_recorder_end_round(struct heap_recorder *heap);
/* How long the next round may wait. */
int heap_recorder_round_milliseconds(const struct heap_recorder *heap);
/* Hands on the remaining samples, and ends every process. */
void heap_recorder_finish(struct heap_recorder *heap);
