#include "unit.h"

#include "base/build_id.h"
#include "base/hash.h"
#include "base/input_file.h"
#include "base/intern.h"
#include "base/output_file.h"
#include "base/vec.h"
#include "base/workers.h"

#include <sys/stat.h>
#include <unistd.h>

struct square {
	uint64_t root, value;
};

TEST(table_keeps_entries_in_order_as_it_grows)
{
	AUTO_TABLE struct table table = TABLE_OF(struct square, root);
	for (uint64_t i = 0; i < 2000; i++)
		((struct square *)table_add(&table, &(uint64_t){i % 1000}, NULL))->value = i % 1000 * (i % 1000);
	assert_int_equal(table.count, 1000);
	assert_int_equal(((struct square *)table_find(&table, &(uint64_t){31}))->value, 961);
	assert_int_equal(((struct square *)table_at(&table, 999))->root, 999);
	assert_null(table_find(&table, &(uint64_t){1000}));
}

TEST(floor_finds_the_last_item_not_above_the_key)
{
	AUTO_VEC VEC(struct square) squares = {0};
	for (uint64_t i = 1; i < 10; i++)
		VEC_PUSH(&squares, (struct square){i, i * i});
	assert_int_equal(VEC_FLOOR(&squares, value, 48)->root, 6);
	assert_int_equal(VEC_FLOOR(&squares, value, 49)->root, 7);
	assert_null(VEC_FLOOR(&squares, value, 0));
}

TEST(equal_strings_intern_to_one_pointer)
{
	struct interner names = {0};
	const char *first = intern_string(&names, "node");
	assert_ptr_not_equal(first, intern_string(&names, "nodes"));
	assert_ptr_equal(first, intern_string(&names, (char[]){"node"}));
	interner_free(&names);
}

TEST(cursor_reads_leb128_and_stops_at_the_end)
{
	struct cursor cursor = cursor_over("\xe5\x8e\x26\x7f\x01", 5);
	assert_int_equal(cursor_uleb(&cursor), 624485);
	assert_int_equal(cursor_sleb(&cursor), -1);
	assert_false(cursor.failed);
	assert_int_equal(cursor_u16(&cursor), 0);
	assert_true(cursor.failed);
}

TEST(recorded_build_ids_may_be_cut_or_padded)
{
	const char bytes[] = "0123456789abcdefghijklmnopqrstuv", padded[20] = "01234567";
	struct build_id long_id = build_id_from(bytes, 32), cut = build_id_from(bytes, 20);
	struct build_id short_id = build_id_from(bytes, 8), old = build_id_from(padded, 20);
	assert_true(build_id_matches(&cut, &long_id));
	assert_true(build_id_matches(&old, &short_id));
	assert_false(build_id_matches(&short_id, &long_id));
	assert_false(build_id_matches(&cut, &short_id));
}

static void mark(void *context, size_t index, __attribute__((unused)) unsigned worker)
{
	((int *)context)[index]++;
}

TEST(workers_do_each_item_once)
{
	int marks[500] = {0};
	workers_run(&(struct workers){.count = 4}, NULL, COUNT_OF(marks), mark, marks);
	for (size_t i = 0; i < COUNT_OF(marks); i++)
		assert_int_equal(marks[i], 1);
}

TEST(a_discarded_output_leaves_the_old_file_and_a_fifo_is_refused)
{
	char folder[] = "/tmp/hotfield-base-XXXXXX";
	assert_non_null(mkdtemp(folder));
	AUTO_FREE char *path = string_format("%s/out", folder);
	AUTO_FREE char *text = NULL;
	struct output_file output;
	assert_succeeds(output_open(path, &output));
	fputs("old", output.stream);
	assert_succeeds(output_commit(&output));
	assert_succeeds(output_open(path, &output));
	fputs("new", output.stream);
	output_discard(&output);
	assert_succeeds(input_read(path, 100, &text, NULL));
	assert_string_equal(text, "old");

	unlink(path);
	assert_int_equal(mkfifo(path, 0600), 0);
	assert_fails_with(input_map(path, &(struct span){0}), "not a regular file");
	unlink(path);
	assert_int_equal(rmdir(folder), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(table_keeps_entries_in_order_as_it_grows),
		cmocka_unit_test(floor_finds_the_last_item_not_above_the_key),
		cmocka_unit_test(equal_strings_intern_to_one_pointer),
		cmocka_unit_test(cursor_reads_leb128_and_stops_at_the_end),
		cmocka_unit_test(recorded_build_ids_may_be_cut_or_padded),
		cmocka_unit_test(workers_do_each_item_once),
		cmocka_unit_test(a_discarded_output_leaves_the_old_file_and_a_fifo_is_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
