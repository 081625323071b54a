#include "record/bursts/pace.h"

#include <sys/param.h>

enum {
	/* Each tick costs the program an interrupt, and the recorder a wake-up, whether a burst follows or not. */
	DEFAULT_BURSTS_PER_SECOND = 100,
	LEAST_TICKS_PER_BURST = 2,
	SHORTEST_TICK = 50000,
	/* A thread's first tick comes after a whole period, so one that ends sooner is never seen. */
	LONGEST_TICK = 2000000,
	SHORTEST_DELAY = 20000,
	LONGEST_DELAY = 80000,
	/* What a burst costs outside its own thread: starting the thread, stopping the program, writing the sample. */
	UNMEASURED_COST = 200000,
	RUNNING_TIME_PER_COST = 20,
	COSTS_AVERAGED = 16,
};

/* A count that goes with an event is of that event, and says nothing about time. */
static bool has_given_period(const struct sampling *sampling)
{
	return sampling->period && !sampling->events;
}

static uint64_t burst_period(const struct sampling *sampling)
{
	uint64_t frequency = sampling->frequency ? sampling->frequency : DEFAULT_BURSTS_PER_SECOND;
	return has_given_period(sampling) ? sampling->period : 1000000000 / frequency;
}

uint64_t burst_tick_period(const struct sampling *sampling)
{
	return MIN(MAX(burst_period(sampling) / LEAST_TICKS_PER_BURST, SHORTEST_TICK), LONGEST_TICK);
}

void burst_pace_init(struct burst_pace *pace, const struct sampling *sampling)
{
	*pace = (struct burst_pace){
		.tick_period = burst_tick_period(sampling),
		.burst_period = burst_period(sampling),
		.adapts = !sampling->frequency && !has_given_period(sampling),
		.random_state = {0x330e, 0xabcd, 0x1234},
	};
}

bool burst_pace_tick(struct burst_pace *pace)
{
	uint64_t affordable = pace->adapts ? pace->mean_cost * RUNNING_TIME_PER_COST : 0;
	double mean =
		MAX((double)MAX(affordable, pace->burst_period) / (double)pace->tick_period, LEAST_TICKS_PER_BURST);
	return (double)++pace->ticks_waited > pace->jitter * (2 * mean - 1);
}

uint64_t burst_pace_take(struct burst_pace *pace)
{
	uint64_t waited = pace->ticks_waited * pace->tick_period;
	pace->ticks_waited = 0;
	pace->jitter = erand48(pace->random_state);
	return waited;
}

uint64_t burst_pace_delay(struct burst_pace *pace)
{
	return SHORTEST_DELAY + (uint64_t)(erand48(pace->random_state) * (LONGEST_DELAY - SHORTEST_DELAY));
}

/* The first bursts have all of their code still to translate, and count in full. */
void burst_pace_note_cost(struct burst_pace *pace, uint64_t cost)
{
	pace->costs_seen = MIN(pace->costs_seen + 1, COSTS_AVERAGED);
	pace->mean_cost = (pace->mean_cost * (pace->costs_seen - 1) + cost + UNMEASURED_COST) / pace->costs_seen;
}
