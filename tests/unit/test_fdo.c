#include "unit.h"

#include "base/input_list.h"
#include "elf/symbol_suffix.h"
#include "fdo/block_map.h"
#include "fdo/byte_buffer.h"
#include "fdo/code_layout.h"
#include "fdo/pseudo_probes.h"
#include "fdo/source_profile.h"
#include "fdo/symbols.h"

#include <unistd.h>

#define ADDRESS(low) low, 0x10, 0, 0, 0, 0, 0, 0

static const struct ext_tsp_options usual = {1024, 680, true, 0};

static struct layout_graph graph_of(size_t node_count, const struct layout_edge *edges, size_t edge_count)
{
	struct layout_graph graph = {0};
	for (size_t i = 0; i < node_count; i++)
		VEC_PUSH(&graph.nodes, (struct layout_node){16, 1});
	for (size_t i = 0; i < edge_count; i++) {
		VEC_PUSH(&graph.edges, edges[i]);
		graph.nodes.items[edges[i].to].weight += edges[i].weight;
	}
	return graph;
}

static void assert_order(struct layout_order order, const char *digits)
{
	char text[16] = "";
	for (size_t i = 0; i < order.nodes.count; i++)
		text[i] = (char)('0' + order.nodes.items[i]);
	layout_order_free(&order);
	assert_string_equal(text, digits);
}

TEST(the_hot_side_of_a_diamond_falls_through)
{
	const struct layout_edge edges[] = {{0, 1, 10}, {0, 2, 90}, {1, 3, 10}, {2, 3, 90}};
	AUTO_LAYOUT_GRAPH struct layout_graph graph = graph_of(4, edges, COUNT_OF(edges));
	assert_order(ext_tsp_order(&graph, &usual, true), "0231");
	uint32_t nodes[] = {0, 2, 3, 1};
	assert_float_equal(ext_tsp_score(&graph, &usual, &(index_vec){nodes, 4}),
	                   1800 + 10 * (1 - 32 / 1024.0) + 10 * (1 - 32 / 680.0), 1e-3);
}

TEST(splitting_a_chain_fits_a_detour_in)
{
	const struct layout_edge edges[] = {{0, 1, 40}, {0, 2, 60}, {1, 2, 40}};
	AUTO_LAYOUT_GRAPH struct layout_graph graph = graph_of(3, edges, COUNT_OF(edges));
	assert_order(ext_tsp_order(&graph, &usual, true), "012");
	assert_order(ext_tsp_order(&graph, &(struct ext_tsp_options){1024, 680, false}, true), "021");
}

TEST(any_graph_gets_each_block_once_and_the_entry_first)
{
	unsigned seed = 1;
	for (uint32_t count = 1; count < 3000; count += 1 + count / 2) {
		AUTO_LAYOUT_GRAPH struct layout_graph graph = {0};
		AUTO_VEC index_vec unchanged = {0};
		for (uint32_t i = 0; i < count; i++) {
			VEC_PUSH(&unchanged, i);
			VEC_PUSH(&graph.nodes, (struct layout_node){rand_r(&seed) % 40, rand_r(&seed) % 100});
			for (int successors = 1 + rand_r(&seed) % 2; successors; successors--)
				VEC_PUSH(&graph.edges,
				         (struct layout_edge){i, rand_r(&seed) % count, 1 + rand_r(&seed) % 100});
		}
		struct layout_order orders[] = {ext_tsp_order(&graph, &usual, true), call_chain_order(&graph)};
		assert_int_equal(orders[0].nodes.items[0], 0);
		if (count > 20)
			assert_true(ext_tsp_score(&graph, &usual, &orders[0].nodes) >
			            2 * ext_tsp_score(&graph, &usual, &unchanged));
		for (size_t i = 0; i < COUNT_OF(orders); i++) {
			AUTO_FREE bool *seen = memory_zeroed(count, sizeof(*seen));
			assert_int_equal(orders[i].nodes.count, count);
			VEC_EACH (node, &orders[i].nodes) {
				assert_false(seen[*node]);
				seen[*node] = true;
			}
			layout_order_free(&orders[i]);
		}
	}
}

TEST(a_callee_follows_its_heaviest_caller)
{
	/* Two call sites in 3 outweigh the one in 0. */
	const struct layout_edge edges[] = {{0, 1, 50, true}, {3, 1, 30, true}, {3, 1, 30, true}, {0, 2, 5, true}};
	AUTO_LAYOUT_GRAPH struct layout_graph graph = graph_of(4, edges, COUNT_OF(edges));
	assert_order(call_chain_order(&graph), "3102");
	graph.nodes.items[2].size = 100000;
	graph.nodes.items[0].weight = 1000;
	assert_order(call_chain_order(&graph), "0312");
}

/* In each version: blocks at 0x1000 of 9 bytes, and at 0x1010 of 4, which is a landing pad. */
static void assert_map(uint32_t type, const uint8_t *bytes, size_t size, uint32_t second_id)
{
	AUTO_BLOCK_MAP struct block_map map = {0};
	assert_succeeds(block_map_parse("file", type, (struct span){bytes, size}, &map));
	assert_int_equal(map.functions.count, 1);
	assert_int_equal(map.blocks.count, 2);
	const struct mapped_block *first = &map.blocks.items[0], *second = &map.blocks.items[1];
	assert_true(first->address.value == 0x1000 && first->size == 9 && first->is_entry && first->can_fall_through);
	assert_true(second->address.value == 0x1010 && second->size == 4 && second->is_landing_pad);
	assert_int_equal(second->id, second_id);
	for (size_t cut = 1; cut < size; cut++) {
		AUTO_BLOCK_MAP struct block_map partial = {0};
		assert_fails_with(block_map_parse("file", type, (struct span){bytes, cut}, &partial), "damaged");
	}
}

#define ASSERT_MAP(type, second_id, ...)                                                                               \
	assert_map(type, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}), second_id)

TEST(block_maps_of_every_version)
{
	ASSERT_MAP(SHT_BLOCK_MAP_UNVERSIONED, 1, ADDRESS(0), 2, 0, 9, 8, 16, 4, 4);
	ASSERT_MAP(SHT_BLOCK_MAP, 1, 1, 0, ADDRESS(0), 2, 0, 9, 8, 7, 4, 4);
	ASSERT_MAP(SHT_BLOCK_MAP, 5, 2, 0, ADDRESS(0), 2, 0, 0, 9, 8, 5, 7, 4, 4);
	/* Two ranges, then an entry count, and each block's frequency and successors. */
	ASSERT_MAP(SHT_BLOCK_MAP, 5, 2, 0x0f, 2, ADDRESS(0), 1, 0, 0, 9, 8, ADDRESS(0x10), 1, 5, 0, 4, 4, 99, 7, 1, 5,
	           1, 7, 0);
	/* Call sites that end at 2 and 5, and hashes. */
	ASSERT_MAP(SHT_BLOCK_MAP, 5, 5, 0x60, 0, ADDRESS(0), 2, 0, 0, 2, 2, 3, 4, 8, ADDRESS(1), 5, 7, 0, 4, 4,
	           ADDRESS(2));

	AUTO_BLOCK_MAP struct block_map map = {0};
	assert_fails_with(block_map_parse("file", SHT_BLOCK_MAP, (struct span){(const uint8_t *)"\6", 1}, &map),
	                  "version 6");
	assert_fails_with(block_map_parse("file", SHT_BLOCK_MAP, (struct span){(const uint8_t *)"\5\0\1", 3}, &map),
	                  "unknown features 0x100");
}

/* The first eight bytes of the MD5 sums of "a" and "abc", from RFC 1321. */
#define GUID_A 0x0c, 0xc1, 0x75, 0xb9, 0xc0, 0xf1, 0xb6, 0xa8
#define GUID_ABC 0x90, 0x01, 0x50, 0x98, 0x3c, 0xd2, 0x4f, 0xb0

TEST(probes_count_from_their_function_or_a_sentinel)
{
	const uint8_t descriptions[] = {GUID_A, ADDRESS(7), 1, 'a'};
	const uint8_t bytes[] = {GUID_A, 1, 1, 1, 0x80, 4,        /* inlined at probe 3: */ 3,
	                         GUID_A, 1, 0, 2, 0xc2, 0x7e,     9,
	                         GUID_A, 2, 0, 0, 0x20, GUID_ABC, 5,
	                         0x80,   1};
	const struct elf_symbol symbols[] = {
		{"a", 0x100, 8, 1, STT_FUNC}, {"abc", 0x200, 8, 1, STT_FUNC}, {"abc", 0x300, 8, 1, STT_FUNC}};
	struct probe_sections sections = {
		"file", {bytes, sizeof(bytes)}, {descriptions, sizeof(descriptions)}, {symbols, 2}};
	AUTO_PSEUDO_PROBES struct pseudo_probes parsed = {0}, ambiguous = {0}, cut = {0};
	assert_succeeds(pseudo_probes_parse(&sections, &parsed));
	assert_int_equal(parsed.probes.count, 3);
	const struct pseudo_probe *probes = parsed.probes.items;
	assert_true(probes[0].address.value == 0x102 && probes[0].is_call && probes[0].discriminator == 9);
	assert_int_equal(parsed.functions.items[probes[0].function].call_probe, 3);
	assert_true(probes[1].address.value == 0x104 && probes[1].id == 1);
	assert_true(probes[2].address.value == 0x201 && probes[2].id == 5);
	assert_int_equal(parsed.functions.items[0].checksum, 0x1007);

	sections.symbols.count = 3;
	assert_succeeds(pseudo_probes_parse(&sections, &ambiguous));
	assert_true(ambiguous.probes.count == 2 && ambiguous.unplaced == 1);
	sections.probes.size--;
	assert_fails_with(pseudo_probes_parse(&sections, &cut), "damaged");
}

TEST(endless_inlining_is_refused)
{
	AUTO_VEC byte_buffer bytes = {0};
	for (int i = 0; i < 100000; i++)
		buffer_put_bytes(&bytes, (const uint8_t[]){GUID_A, 0, 1, 1}, 11);
	AUTO_PSEUDO_PROBES struct pseudo_probes parsed = {0};
	assert_fails_with(pseudo_probes_parse(&(struct probe_sections){"file", {bytes.items, bytes.count}}, &parsed),
	                  "nests more than");
}

TEST(optimisers_suffixes_are_cut_and_the_unique_one_is_kept)
{
	const char *cut[] = {"f",          "f.cold",        "f.llvm.123",   "f.lto_priv.0",
	                     "f.__part.2", "f.isra.0.cold", "f.constprop.1"};
	for (size_t i = 0; i < COUNT_OF(cut); i++)
		assert_int_equal(source_name_length(cut[i]), 1);
	assert_int_equal(source_name_length("f.__uniq.42.llvm.7"), strlen("f.__uniq.42"));
	assert_int_equal(source_name_length("pkg.partition"), strlen("pkg.partition"));
	assert_int_equal(source_name_length("main.part"), strlen("main.part"));
	assert_int_equal(length_before_renaming("f.__uniq.42.llvm.7"), 1);
	assert_int_equal(length_before_renaming("f.isra.0.lto_priv.0"), strlen("f.isra.0"));
	assert_int_equal(length_without_last_suffix("f.cold.1.cold", 13, SUFFIX_FRAGMENT), strlen("f.cold.1"));
	assert_int_equal(length_before_shown_suffixes("f(int) [clone .part.0] [clone .cold]"), strlen("f(int)"));
	assert_int_equal(length_before_shown_suffixes("main.colder.__uniq.1"), strlen("main.colder"));
	assert_true(is_function_fragment("f.isra.0.cold") && is_function_fragment("f.__part.1"));
	assert_false(is_function_fragment("f.part.0"));
}

TEST(a_name_cannot_forge_a_line_of_the_profile)
{
	AUTO_SOURCE_PROFILE struct source_profile profile = source_profile_empty();
	assert_string_equal(source_profile_name(&profile, "f\nmain\x1b", 7), "f?main?");
}

static struct error *read_list(const char *text, size_t size, path_list *paths, struct arena *arena)
{
	char option[] = "@/tmp/hotfield-list-XXXXXX";
	int descriptor = mkstemp(option + 1);
	assert_int_equal(write(descriptor, text, size), size);
	close(descriptor);
	struct error *error = input_list_add(paths, option, ";", arena);
	unlink(option + 1);
	return error;
}

#define READ_LIST(text) read_list(text, sizeof(text) - 1, &paths, &arena)

TEST(lists_as_people_type_them)
{
	AUTO_ARENA struct arena arena = {0};
	AUTO_VEC path_list paths = {0};
	assert_succeeds(READ_LIST("\xef\xbb\xbf/dev/null \r\n\r\n  # a remark\n\t'/dev/zero'\r\"/dev/null\""));
	assert_int_equal(paths.count, 3);
	assert_string_equal(paths.items[0], "/dev/null");
	assert_string_equal(paths.items[1], "/dev/zero");
	assert_string_equal(paths.items[2], "/dev/null");
	assert_fails_with(READ_LIST("#\r\n\r\n/no/such\r\n"), "line 3: cannot open '/no/such'");
	assert_fails_with(READ_LIST("# nothing\n"), "lists no recording");
	assert_fails_with(READ_LIST("PERFILE2\0"), "not a list");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_hot_side_of_a_diamond_falls_through),
		cmocka_unit_test(splitting_a_chain_fits_a_detour_in),
		cmocka_unit_test(any_graph_gets_each_block_once_and_the_entry_first),
		cmocka_unit_test(a_callee_follows_its_heaviest_caller),
		cmocka_unit_test(block_maps_of_every_version),
		cmocka_unit_test(probes_count_from_their_function_or_a_sentinel),
		cmocka_unit_test(endless_inlining_is_refused),
		cmocka_unit_test(optimisers_suffixes_are_cut_and_the_unique_one_is_kept),
		cmocka_unit_test(a_name_cannot_forge_a_line_of_the_profile),
		cmocka_unit_test(lists_as_people_type_them),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
