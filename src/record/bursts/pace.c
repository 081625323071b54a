#include "record/bursts/pace.h"

#include "base/clock.h"

#include <sys/param.h>

enum {
	DEFAULT_BURSTS_PER_SECOND = 100,
	/* So that a thread that could not be held can be tried again without lowering the rate. */
	LEAST_WAKINGS_PER_BURST = 2,
	SHORTEST_TICK = 50000,
	/* A thread's first tick comes after a whole period, so one that ends sooner is never seen. It is
	   no round number, so as not to keep step with the program. */
	LONGEST_TICK = 1973000,
	/* A short program must still wake it. */
	TICKS_PER_WAKING_LIMIT = 2,
	RUNNING_TIME_PER_COST = 10,
	COSTS_AVERAGED = 32,
	/* Bursts that are made up later than this would stand for other code. */
	INTERVALS_OWED_LIMIT = 4,
};

/* A count that goes with an event is of that event, and says nothing about time. */
static bool has_given_period(const struct sampling *sampling)
{
	return sampling->period && !sampling->events;
}

static uint64_t burst_period(const struct sampling *sampling)
{
	uint64_t frequency = sampling->frequency ? sampling->frequency : DEFAULT_BURSTS_PER_SECOND;
	return has_given_period(sampling) ? sampling->period : NANOSECONDS_PER_SECOND / frequency;
}

uint64_t burst_tick_period(const struct sampling *sampling)
{
	return MIN(MAX(burst_period(sampling) / LEAST_WAKINGS_PER_BURST, SHORTEST_TICK), LONGEST_TICK);
}

uint32_t burst_ticks_per_waking(const struct burst_pace *pace)
{
	return (uint32_t)MIN(pace->asked_interval / pace->tick_period / LEAST_WAKINGS_PER_BURST,
	                     TICKS_PER_WAKING_LIMIT);
}

void burst_pace_init(struct burst_pace *pace, const struct sampling *sampling)
{
	uint64_t interval = MAX(burst_period(sampling), (uint64_t)LEAST_WAKINGS_PER_BURST * SHORTEST_TICK);
	*pace = (struct burst_pace){
		.tick_period = burst_tick_period(sampling),
		.asked_interval = interval,
		.interval = interval,
		.adapts = !sampling->frequency && !has_given_period(sampling),
		.random_state = {0x330e, 0xabcd, 0x1234},
	};
}

bool burst_pace_tick(struct burst_pace *pace)
{
	if (pace->position / INTERVALS_OWED_LIMIT < (int64_t)pace->interval)
		pace->position += (int64_t)pace->tick_period;
	return pace->position > (int64_t)pace->chosen;
}

uint64_t burst_pace_take(struct burst_pace *pace)
{
	uint64_t ended = pace->interval;
	pace->position -= (int64_t)ended;
	pace->interval = MAX(pace->asked_interval, pace->adapts ? pace->mean_cost * RUNNING_TIME_PER_COST : 0);
	pace->chosen = (uint64_t)(erand48(pace->random_state) * (double)pace->interval);
	return ended;
}

/* The first bursts have all of their code still to translate, and count in full. */
void burst_pace_note_cost(struct burst_pace *pace, uint64_t cost)
{
	pace->costs_seen = MIN(pace->costs_seen + 1, COSTS_AVERAGED);
	pace->mean_cost = (pace->mean_cost * (pace->costs_seen - 1) + cost) / pace->costs_seen;
}
