/* When to take a software burst. A timer ticks in each thread's own running time. That time is cut into intervals,
 * and a random tick of each starts a burst. At the default rate the intervals grow where bursts prove costly, which
 * bounds the overhead. All times are in nanoseconds. */
#pragma once
#include "record/record.h"

struct burst_pace {
	uint64_t tick_period, asked_interval;
	bool adapts;
	uint64_t mean_cost, costs_seen;
	uint64_t interval;
	int64_t position; /* In the interval. Negative while the one before, which has had its burst, goes on. */
	uint64_t chosen;  /* The position of its burst. */
	unsigned short random_state[3];
};

uint64_t burst_tick_period(const struct sampling *sampling);
/* Waking the recorder costs the program several times as much as a tick, so not every tick does. */
uint32_t burst_ticks_per_waking(const struct burst_pace *pace);
void burst_pace_init(struct burst_pace *pace, const struct sampling *sampling);
/* Counts a tick, and says whether a burst is due. It stays due until it is taken. */
bool burst_pace_tick(struct burst_pace *pace);
/* Returns the running time that the burst stands for. */
uint64_t burst_pace_take(struct burst_pace *pace);
/* Of all that was done since the burst before. */
void burst_pace_note_cost(struct burst_pace *pace, uint64_t cost);
