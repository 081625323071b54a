#include "process/range_index.h"

#include "base/hash.h"
#include "unit.h"

enum { ADDRESS_COUNT = 70, RANGE_LIMIT = 40 };

static uint32_t top_range(const struct laid_range *ranges, size_t count, uint64_t address, uint32_t turn)
{
	while (count--)
		if (ranges[count].turn <= turn && ranges[count].start <= address && address < ranges[count].end)
			return ranges[count].turn;
	return 0;
}

static void check_every_question(const struct laid_range *ranges, size_t count)
{
	CLEANUP(range_index_free) struct range_index index = range_index_build(ranges, count);
	for (uint32_t turn = 0; turn <= 2 * count + 1; turn++) {
		for (uint64_t address = 0; address < ADDRESS_COUNT; address++) {
			uint64_t first = 0, last = UINT64_MAX;
			uint32_t expected = top_range(ranges, count, address, turn);
			assert_int_equal(range_index_find(&index, address, turn, &first, &last), expected);
			assert_true(first <= address && address <= last);
			assert_int_equal(top_range(ranges, count, first, turn), expected);
			assert_int_equal(top_range(ranges, count, last, turn), expected);
		}
	}
}

TEST(random_overlaps_agree_with_a_plain_search)
{
	struct laid_range ranges[RANGE_LIMIT];
	for (uint32_t count = 0; count <= RANGE_LIMIT; count++) {
		for (uint32_t i = 0; i < count; i++) {
			uint64_t random = hash_mix(hash_mix(0, count), i), start = random % 50;
			ranges[i] = (struct laid_range){start, start + (random >> 32) % 18, 2 * i + 1};
		}
		check_every_question(ranges, count);
	}
}

TEST(a_range_may_reach_the_end_of_memory)
{
	const struct laid_range ranges[] = {{0, UINT64_MAX, 1}, {10, 20, 2}};
	check_every_question(ranges, COUNT_OF(ranges));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_overlaps_agree_with_a_plain_search),
		cmocka_unit_test(a_range_may_reach_the_end_of_memory),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
