#include "base/paired.h"

#include "base/hash.h"
#include "unit.h"

#include <math.h>

static void bounds_agree_with_the_tables(__attribute__((unused)) void **state)
{
	assert_float_equal(student_bound(1, 0.95), 12.706, 0.001);
	assert_float_equal(student_bound(2, 0.95), 4.303, 0.001);
	assert_float_equal(student_bound(5, 0.80), 1.476, 0.001);
	assert_float_equal(student_bound(30, 0.99), 2.750, 0.001);
}

static void a_disturbed_run_neither_hides_nor_makes_a_gain(__attribute__((unused)) void **state)
{
	const double old[] = {1, 2, 1, 2, 1, 2}, faster[] = {0.9, 1.81, 0.89, 1.8, 5, 1.79};
	struct paired_change change = paired_change_of(old, faster, 6, 0.95);
	assert_float_equal(change.estimate, -0.1, 0.002);
	assert_true(change.low < change.estimate && change.high < -0.08);
	const double same[] = {1.01, 1.98, 0.99, 2.02, 0.2, 2};
	assert_true(paired_change_of(old, same, 6, 0.95).high > 0);
	assert_true(isinf(paired_change_of(old, faster, 1, 0.95).high));
}

/* Skewed, as times are: one run in ten is held up. */
static double noisy_time(uint64_t *seed)
{
	*seed = hash_mix(*seed, 1);
	return 1 + (double)(*seed % 1000) / 1e4 + ((*seed >> 32) % 10 ? 0 : (double)(*seed >> 54) / 1024);
}

static void intervals_hold_the_true_change_as_often_as_they_say(__attribute__((unused)) void **state)
{
	enum { TRIALS = 2000, MOST_PAIRS = 16 };
	uint64_t seed = 1;
	for (size_t pairs = 4; pairs <= MOST_PAIRS; pairs += 4) {
		unsigned misses = 0;
		for (unsigned trial = 0; trial < TRIALS; trial++) {
			double old[MOST_PAIRS], new[MOST_PAIRS];
			for (size_t i = 0; i < pairs; i++) {
				old[i] = noisy_time(&seed);
				new[i] = 0.8 * noisy_time(&seed);
			}
			struct paired_change change = paired_change_of(old, new, pairs, 0.95);
			misses += change.low > -0.2 || change.high < -0.2;
		}
		assert_in_range(misses, TRIALS * 2 / 100, TRIALS * 6 / 100);
	}
}

static void two_groups_differ_by_chance_as_often_as_they_say(__attribute__((unused)) void **state)
{
	enum { TRIALS = 2000, RUNS = 5 };
	uint64_t seed = 1;
	unsigned rises = 0;
	for (unsigned trial = 0; trial < TRIALS; trial++) {
		double times[2 * RUNS];
		for (size_t i = 0; i < COUNT_OF(times); i++)
			times[i] = noisy_time(&seed);
		struct unpaired_change change = unpaired_change_of(times, RUNS, times + RUNS, RUNS, 0.90);
		rises += change.new - change.old > change.margin;
	}
	assert_in_range(rises, TRIALS * 2 / 100, TRIALS * 6 / 100);
	/* Too few to trim, so it is Student's: 2.920 * sqrt(1 + 1 / 3). */
	assert_float_equal(unpaired_change_of((double[]){5}, 1, (double[]){1, 2, 3}, 3, 0.90).margin, 3.372, 0.001);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bounds_agree_with_the_tables),
		cmocka_unit_test(a_disturbed_run_neither_hides_nor_makes_a_gain),
		cmocka_unit_test(intervals_hold_the_true_change_as_often_as_they_say),
		cmocka_unit_test(two_groups_differ_by_chance_as_often_as_they_say),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
