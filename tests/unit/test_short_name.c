#include "types/short_name.h"

#include "base/hash.h"
#include "base/memory.h"
#include "unit.h"

#include <string.h>

#define STRING "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"

static void assert_gives(char *got, const char *expected)
{
	assert_string_equal(got, expected);
	free(got);
}

static void assert_name(const char *name, const char *expected)
{
	assert_gives(short_name(name, SIZE_MAX), expected);
}

TEST(default_arguments_and_inner_namespaces_go)
{
	assert_name("class std::vector<long int, std::allocator<long int> >", "class std::vector<long>");
	assert_name("std::map<" STRING ", int, std::less<" STRING " >, std::allocator<std::pair<" STRING
	            " const, int> > >",
	            "std::map<std::string, int>");
	assert_name("std::__1::unique_ptr<Row, std::__1::default_delete<Row> >", "std::unique_ptr<Row>");
	assert_name("std::__detail::_Hash_node<std::pair<long const, Place>, false>",
	            "std::_Hash_node<std::pair<long const, Place>>");
	assert_name("(anonymous namespace)::name[abi:cxx11]", "name");
	assert_name("alloc::vec::Vec<core::option::Option<app::Row>, alloc::alloc::Global>", "Vec<Option<app::Row>>");
	assert_name("main.Tree[go.shape.int64]", "main.Tree[int64]");
}

TEST(what_the_user_chose_stays)
{
	assert_name("std::set<int, std::greater<int>, std::allocator<int> >", "std::set<int, std::greater<int>>");
	assert_name("std::map<int, int, std::less<int>, Pool<int> >", "std::map<int, int, std::less<int>, Pool<int>>");
	assert_name("Traits<std::allocator<int> >", "Traits<std::allocator<int>>");
	assert_name("my_alloc::vec::Vec", "my_alloc::vec::Vec");
	assert_name("app::alloc::vec::Vec", "app::alloc::vec::Vec");
	assert_name("long integer", "long integer");
}

TEST(operators_and_arrows_are_no_brackets)
{
	assert_name("std::vector<int, std::allocator<int> >::operator<<", "std::vector<int>::operator<<");
	assert_name("Box<fn(u8) -> u8, alloc::alloc::Global>", "Box<fn(u8) -> u8>");
	assert_gives(short_name("app::Ptr<app::Row>::operator->", 0), "Ptr<...>::operator->");
}

TEST(a_long_name_loses_arguments_then_scopes_but_never_its_end)
{
	const char *name = "store::index::Table<store::Key<store::Part<long>>, store::Row>::find_before_node";
	assert_gives(short_name(name, strlen(name)), name);
	assert_gives(short_name(name, 70), "store::index::Table<store::Key<...>, store::Row>::find_before_node");
	assert_gives(short_name(name, 45), "store::index::Table<...>::find_before_node");
	assert_gives(short_name(name, 5), "Table<...>::find_before_node");
	assert_gives(short_name("struct a::b::c::Row", 5), "struct c::Row");
	assert_gives(short_name("<app::Key as core::cmp::PartialEq>::eq", 5), "<app::Key as core::cmp::PartialEq>::eq");
}

TEST(paths_lose_wrappers_and_indexes)
{
	assert_gives(short_field_path("_M_payload._M_payload._M_value.volume", LANGUAGE_CXX), "volume");
	assert_gives(short_field_path("rows._M_elems[12].cells[3][4].key", LANGUAGE_CXX), "rows[].cells[][].key");
	assert_gives(short_path_with_indexes("hits._M_elems[12]._M_i", LANGUAGE_CXX), "hits[12]");
	assert_gives(short_field_path("rows._M_impl._M_finish", LANGUAGE_CXX), "rows._M_finish");
	assert_gives(short_field_path("_M_t._M_t._M_head_impl", LANGUAGE_CXX), "_M_head_impl");
	assert_gives(short_field_path("a._M_i|b[2]._M_i|...", LANGUAGE_CXX), "a|b[]|...");
	assert_gives(short_field_path("name.vec.buf.inner.ptr.pointer.pointer", LANGUAGE_RUST), "name.ptr");
	assert_gives(short_field_path("value.value.value.steps", LANGUAGE_RUST), "steps");
	assert_gives(short_field_path("ptr.pointer_count", LANGUAGE_RUST), "ptr.pointer_count");
	assert_gives(short_field_path("ptr.pointer", LANGUAGE_C), "ptr.pointer");
}

TEST(data_is_named_by_a_short_holder_and_path)
{
	assert_gives(short_data_name(STRING "._M_dataplus._M_p[]", LANGUAGE_CXX, SIZE_MAX), "std::string._M_p[]");
	assert_gives(
		short_data_name("Db.rows._M_impl._M_start[]|" STRING "._M_dataplus._M_p[]", LANGUAGE_CXX, SIZE_MAX),
		"Db.rows._M_start[]|std::string._M_p[]");
	assert_gives(short_data_name("counts[]", LANGUAGE_C, 0), "counts[]");
	assert_gives(short_data_name("(stack operation)", LANGUAGE_C, 0), "(stack operation)");
}

TEST(any_text_is_taken)
{
	static const char *const pieces[] = {
		"<",  ">", ",",    " ",          "::",           ".",        "|",
		"[",  "]", "a",    "...",        "_M_t",         "operator", "std::allocator<",
		"->", "(", "\xff", "_Hashtable", "alloc::vec::", "long int"};
	for (uint64_t seed = 0; seed < 20000; seed++) {
		char text[256] = "", *end = text;
		for (uint64_t i = 0; i < seed % 12; i++)
			end = stpcpy(end, pieces[hash_mix(seed, i) % COUNT_OF(pieces)]);
		AUTO_FREE char *name = short_data_name(text, seed % 2 ? LANGUAGE_RUST : LANGUAGE_CXX, seed % 40);
		assert_true(strlen(name) <= 3 * strlen(text));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(default_arguments_and_inner_namespaces_go),
		cmocka_unit_test(what_the_user_chose_stays),
		cmocka_unit_test(operators_and_arrows_are_no_brackets),
		cmocka_unit_test(a_long_name_loses_arguments_then_scopes_but_never_its_end),
		cmocka_unit_test(paths_lose_wrappers_and_indexes),
		cmocka_unit_test(data_is_named_by_a_short_holder_and_path),
		cmocka_unit_test(any_text_is_taken),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
