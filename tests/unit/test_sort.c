#include "base/sort.h"

#include "base/hash.h"
#include "unit.h"

#include <stdbool.h>

struct item {
	uint64_t place, key;
};

static uint64_t key_of(const void *item)
{
	return ((const struct item *)item)->key;
}

static int compare_rising(const void *left, const void *right)
{
	const struct item *a = left, *b = right;
	return COMPARE(a->key, b->key) ?: COMPARE(a->place, b->place);
}

static int compare_places_falling(const void *left, const void *right)
{
	const struct item *a = left, *b = right;
	return COMPARE(a->key, b->key) ?: COMPARE(b->place, a->place);
}

enum method { BY_KEY, BY_KEY_AND_COMPARISON, BY_FIELD };

static void check(uint64_t mask, size_t count, enum method method)
{
	AUTO_VEC VEC(struct item) sorted = {0};
	AUTO_VEC VEC(struct item) expected = {0};
	for (size_t i = 0; i < count; i++) {
		VEC_PUSH(&sorted, (struct item){i, hash_mix(hash_mix(0, mask), i) & mask});
		VEC_PUSH(&expected, *VEC_LAST(&sorted));
	}
	bool breaks_ties = method == BY_KEY_AND_COMPARISON;
	if (method == BY_FIELD)
		VEC_SORT_BY(&sorted, key);
	else
		VEC_SORT_BY_KEY(&sorted, key_of, breaks_ties ? compare_places_falling : NULL);
	VEC_SORT(&expected, breaks_ties ? compare_places_falling : compare_rising);
	assert_memory_equal(sorted.items, expected.items, count * sizeof(struct item));
}

TEST(agrees_with_qsort_whichever_bits_vary)
{
	static const uint64_t masks[] = {0, 1, 0xff0, 0xc000000000000003, 0x00f0000ff0000000, UINT64_MAX};
	for (size_t i = 0; i < COUNT_OF(masks); i++) {
		for (size_t count = 0; count < 3000; count = 3 * count + 1) {
			check(masks[i], count, BY_KEY);
			check(masks[i], count, BY_KEY_AND_COMPARISON);
			check(masks[i], count, BY_FIELD);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_qsort_whichever_bits_vary)};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
