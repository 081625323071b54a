/* When to take a software burst. A timer ticks in each thread's own running time, and a random few of the ticks start
 * a burst. At the default rate fewer do where bursts prove costly, which bounds the overhead. */
#pragma once
#include "record/record.h"

struct burst_pace {
	uint64_t tick_period, burst_period; /* In nanoseconds, as the other times are. */
	bool adapts;
	uint64_t mean_cost, costs_seen;
	uint64_t ticks_waited;
	double jitter; /* From 0 to 1: how much of the longest interval this one takes. */
	unsigned short random_state[3];
};

uint64_t burst_tick_period(const struct sampling *sampling);
void burst_pace_init(struct burst_pace *pace, const struct sampling *sampling);
/* Counts a tick, and says whether a burst is due. */
bool burst_pace_tick(struct burst_pace *pace);
/* Starts the next interval, and returns the running time that the burst stands for. */
uint64_t burst_pace_take(struct burst_pace *pace);
/* How much longer the chosen thread runs before it is stopped. */
uint64_t burst_pace_delay(struct burst_pace *pace);
void burst_pace_note_cost(struct burst_pace *pace, uint64_t cost);
