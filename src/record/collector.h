/* Takes the kernel's records to the writer: counts them, trims stacks, and gives mappings their build ids. */
#pragma once
#include "record/bursts/bursts.h"
#include "record/events/event_plan.h"
#include "record/heap/heap.h"
#include "record/mappings.h"
#include "record/stack_trim.h"

struct collector {
	const struct event_plan *plan;
	struct writer *writer;
	struct mappings *mappings;
	struct bursts *bursts;        /* Or NULL. */
	struct heap_recorder *heap;   /* Or NULL. */
	struct record_source tracker; /* The event that the recorder's own records belong to, but for bursts. */
	struct record_source burst_event;
	struct stack_trimmer trimmer;
	byte_buffer scratch;
	uint64_t samples, lost, dropped_by_hardware, throttled, latest_time;
	uint64_t settled_time; /* The rounds that have ended promise that nothing older is to come. */
};

/* A record_visitor. */
void collect_record(void *collector, const struct perf_event_header *record, size_t event);
/* For a change_sink. */
void collect_change(void *collector, const struct change *change);
/* A burst_visitor. */
void collect_burst(void *collector, const struct sample *sample);
/* Records whatever part of the kernel's total the records themselves have not told. */
void collect_lost_total(struct collector *collector, uint64_t total);
