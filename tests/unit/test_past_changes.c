/* What a live recording remembers of the tasks' past. */
#include "unit.h"

#include "perfdata/past_changes.h"

enum { PARENT = 10, CHILD = 11, PAGE = 4096, ROUNDS = 50 };

struct made_up_change {
	struct perf_event_header header;
	uint32_t pid, second;
	union {
		struct {
			uint64_t start, size;
		};
		struct {
			uint32_t tid, parent_tid;
		};
	};
};

static struct made_up_change mapping(uint32_t pid, uint64_t first_page, uint64_t pages)
{
	return (struct made_up_change){{PERF_RECORD_MMAP2}, pid, pid, .start = first_page * PAGE, .size = pages * PAGE};
}

static struct made_up_change of_child(uint32_t type)
{
	return (struct made_up_change){{type}, CHILD, PARENT, .tid = CHILD, .parent_tid = PARENT};
}

static void add_round(struct past_changes *past, struct made_up_change change)
{
	byte_vector round = {0};
	change.header.size = sizeof(change);
	bytes_append(&round, (struct span){(const uint8_t *)&change, sizeof(change)});
	past_changes_add(past, round, NULL, 0);
}

/* How many are left after the same change in many more rounds. */
static size_t left_after_repeating(struct past_changes *past, struct made_up_change change)
{
	for (int i = 0; i < ROUNDS; i++)
		add_round(past, change);
	size_t count = (past->settled.count + past->last.count) / sizeof(change);
	VEC_FREE(&past->settled);
	VEC_FREE(&past->last);
	return count;
}

TEST(what_is_replaced_is_forgotten)
{
	struct made_up_change renaming = {{PERF_RECORD_COMM}, PARENT, PARENT},
			      exec = {{PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC}, PARENT, PARENT};
	assert_int_equal(left_after_repeating(&(struct past_changes){0}, mapping(PARENT, 1, 2)), 2);
	assert_int_equal(left_after_repeating(&(struct past_changes){0}, renaming), 2);
	struct past_changes past = {0};
	add_round(&past, mapping(PARENT, 1, 2));
	assert_int_equal(left_after_repeating(&past, exec), 2);
}

TEST(what_is_replaced_in_part_or_in_another_process_stays)
{
	struct past_changes past = {0};
	add_round(&past, mapping(PARENT, 1, 2));
	add_round(&past, mapping(PARENT, 3, 2));
	add_round(&past, mapping(CHILD, 2, 2));
	assert_int_equal(left_after_repeating(&past, mapping(PARENT, 2, 2)), 3 + 2);
}

TEST(what_a_child_inherited_stays_until_it_ends)
{
	for (int has_ended = 0; has_ended <= 1; has_ended++) {
		struct past_changes past = {0};
		add_round(&past, mapping(PARENT, 1, 2));
		add_round(&past, of_child(PERF_RECORD_FORK));
		if (has_ended)
			add_round(&past, of_child(PERF_RECORD_EXIT));
		assert_int_equal(left_after_repeating(&past, mapping(PARENT, 1, 2)), has_ended ? 2 : 2 + 2);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_replaced_is_forgotten),
		cmocka_unit_test(what_is_replaced_in_part_or_in_another_process_stays),
		cmocka_unit_test(what_a_child_inherited_stays_until_it_ends),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
