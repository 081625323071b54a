/* Takes the kernel's records to the writer: counts them, trims stacks, and gives mappings their build ids. */
#pragma once
#include "record/bursts/bursts.h"
#include "record/events/event_plan.h"
#include "record/heap/heap.h"
#include "record/journal.h"
#include "record/mappings.h"
#include "record/stack_trim.h"

struct collector {
	const struct event_plan *plan;
	struct writer *writer; /* NULL, as `mappings` is, while a duty cycle rests between files. */
	struct mappings *mappings;
	struct bursts *bursts;        /* Or NULL. */
	struct heap_recorder *heap;   /* Or NULL. */
	struct journal *journal;      /* NULL where one file sees every process from its start. */
	struct table introduced;      /* The pids that the file has been told all of. */
	pid_list strangers;           /* Those that /proc is to describe at the end of the round. */
	struct record_source tracker; /* The event that the recorder's own records belong to, but for bursts. */
	struct record_source burst_event;
	struct stack_trimmer trimmer;
	byte_buffer scratch;
	uint64_t samples, lost, dropped_by_hardware, throttled, latest_time;
	uint64_t settled_time; /* The rounds that have ended promise that nothing older is to come. */
};

void collector_free(struct collector *collector);
/* It takes the writer and the mappings. */
void collector_begin_file(struct collector *collector, struct writer *writer, struct mappings *mappings);
/* Once the samples of a round have been written. */
void collector_describe_strangers(struct collector *collector);
/* The caller takes them back. */
void collector_end_file(struct collector *collector);

/* A record_visitor. */
void collect_record(void *collector, const struct perf_event_header *record, size_t event);
/* For a change_sink. */
void collect_change(void *collector, const struct change *change);
/* For a sample that is ready to be written. */
void collect_whole_sample(void *collector, const struct perf_event_header *sample);
/* A burst_visitor. */
void collect_burst(void *collector, const struct sample *sample);
/* Records whatever part of the kernel's total the records themselves have not told. */
void collect_lost_total(struct collector *collector, uint64_t total);
