/* How often bursts are taken, in made-up time. */
#include "unit.h"

#include "record/bursts/pace.h"

enum { SECOND = 1000000000, SECONDS = 200 };

static uint64_t bursts_a_second(struct sampling sampling, uint64_t cost)
{
	struct burst_pace pace;
	uint64_t bursts = 0;
	burst_pace_init(&pace, &sampling);
	for (uint64_t time = 0; time < (uint64_t)SECONDS * SECOND; bursts++) {
		while (!burst_pace_tick(&pace))
			;
		time += burst_pace_take(&pace);
		burst_pace_note_cost(&pace, cost);
	}
	return bursts / SECONDS;
}

TEST(cheap_bursts_come_at_the_default_rate)
{
	assert_in_range(bursts_a_second((struct sampling){0}, 100000), 97, 103);
}

TEST(costly_bursts_take_about_a_tenth_of_the_time)
{
	for (uint64_t cost = 1000000; cost <= 16000000; cost *= 2)
		assert_in_range(bursts_a_second((struct sampling){0}, cost) * cost, SECOND / 11, SECOND / 9);
}

TEST(a_given_rate_holds_whatever_bursts_cost)
{
	assert_in_range(bursts_a_second((struct sampling){.frequency = 1000}, 5000000), 980, 1020);
	assert_in_range(bursts_a_second((struct sampling){.period = 2000000}, 5000000), 490, 510);
}

TEST(a_thread_that_runs_for_two_milliseconds_ticks)
{
	assert_in_range(burst_tick_period(&(struct sampling){0}), 1, SECOND / 500);
	assert_in_range(burst_tick_period(&(struct sampling){.frequency = 10}), 1, SECOND / 500);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cheap_bursts_come_at_the_default_rate),
		cmocka_unit_test(costly_bursts_take_about_a_tenth_of_the_time),
		cmocka_unit_test(a_given_rate_holds_whatever_bursts_cost),
		cmocka_unit_test(a_thread_that_runs_for_two_milliseconds_ticks),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
