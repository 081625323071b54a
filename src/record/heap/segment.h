/* The recorder's end of the channel: making it, closing it, and turning the times of samples into its own. */
#pragma once
#include "base/error.h"
#include "base/vec.h"
#include "record/heap/channel.h"

/* One instant on both clocks. */
struct clock_reading {
	uint64_t nanoseconds, ticks;
};

struct segment {
	struct heap_channel *channel; /* The program can write anything here: check every index. */
	int id;
	bool uses_cycle_counter;
	struct clock_reading first;
	VEC(struct clock_reading) readings; /* The last few. */
};

/* Open and close it on one thread: the programs take that thread's end for the recorder's. */
MUST_CHECK struct error *segment_open(struct segment *segment);
void segment_close(struct segment *segment);

/* Returns CLOCK_MONOTONIC's time. Call it every few milliseconds, since NTP changes that clock's pace. */
uint64_t segment_read_clocks(struct segment *segment);
uint64_t segment_ticks_at(const struct segment *segment, uint64_t nanoseconds);
double segment_tick_length(const struct segment *segment);
