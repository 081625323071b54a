/* Untrusted text in a terminal, in CSV and in JSON. */
#include "query/type_names.h"
#include "report/data/csv.h"
#include "report/data/json.h"
#include "report/text.h"
#include "unit.h"

#include <math.h>

/* Runs the statements with `out` open, and compares what they wrote. */
#define ASSERT_WRITES(expected, ...)                                                                                   \
	do {                                                                                                           \
		char written[256] = "";                                                                                \
		FILE *out = fmemopen(written, sizeof(written), "w");                                                   \
		__VA_ARGS__;                                                                                           \
		fclose(out);                                                                                           \
		assert_string_equal(written, expected);                                                                \
	} while (0)

TEST(text_spells_out_controls_and_broken_characters)
{
	static const char *const cases[][2] = {
		{"größe 変数 \xf0\x9f\x94\xa5", "größe 変数 \xf0\x9f\x94\xa5"},
		{"\033[2J\n\t\x7f", "\\x1b[2J\\x0a\\x09\\x7f"},
		{"\xc2\x9b", "\\xc2\\x9b"},                   /* The one-character CSI. */
		{"\xe2\x80\xa8", "\\xe2\\x80\\xa8"},          /* A line separator. */
		{"\xc0\xaf", "\\xc0\\xaf"},                   /* Overlong. */
		{"\xed\xa0\x80", "\\xed\\xa0\\x80"},          /* A surrogate. */
		{"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"}, /* Past the last character. */
		{"cut \xe2\x82", "cut \\xe2\\x82"},
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		ASSERT_WRITES(cases[i][1], text_put(out, cases[i][0]));
}

TEST(widths_count_characters_and_never_split_one)
{
	assert_int_equal(text_width("größe\033"), 9);
	ASSERT_WRITES("grö", text_clipped(out, "größe", 3));
	ASSERT_WRITES("a", text_clipped(out, "a\033b", 4));
	ASSERT_WRITES("größe  ", text_padded(out, "größe", 7));
	ASSERT_WRITES("> one\n> two\\x0d\n", text_lines(out, "> ", "one\ntwo\r"));
}

TEST(csv_cells_are_quoted_and_never_formulas)
{
	static const char *const cases[][2] = {
		{"plain", "plain"},  {"a,\"b\"", "\"a,\"\"b\"\"\""}, {"=1+1", "'=1+1"}, {" @x", "' @x"}, {"-2", "'-2"},
		{"\t=1", "\\x09=1"}, {"a;=1", "\"a;=1\""},           {NULL, ""},
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		ASSERT_WRITES(cases[i][1], csv_text(&(struct csv){out}, cases[i][0]));
}

TEST(json_is_valid_and_inert)
{
	AUTO_JSON struct json_object *record = json_record();
	json_add_text(record, "a", "</b>\x7f\xc2\x9b\xff");
	json_add_number(record, "b", 100.0 / 3);
	json_add_number(record, "c", NAN);
	json_add_unsigned(record, "d", UINT64_MAX);
	ASSERT_WRITES("{\"a\":\"</"
	              "b>\\u007f\\u009b\xef\xbf\xbd\",\"b\":33.3333,\"c\":null,\"d\":18446744073709551615}\n",
	              json_write_line(out, record));
}

TEST(type_names_match_whole_words)
{
	const char *name = "class ns::Tree<ns::Leaf>";
	assert_true(type_name_matches(name, name));
	assert_true(type_name_matches(name, "ns::Tree"));
	assert_true(type_name_matches(name, "Tree<ns::Leaf>"));
	assert_false(type_name_matches(name, "ree"));
	assert_false(type_name_matches(name, "Leaf>"));
	assert_false(type_name_matches("struct node_list", "node"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(text_spells_out_controls_and_broken_characters),
		cmocka_unit_test(widths_count_characters_and_never_split_one),
		cmocka_unit_test(csv_cells_are_quoted_and_never_formulas),
		cmocka_unit_test(json_is_valid_and_inert),
		cmocka_unit_test(type_names_match_whole_words),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
