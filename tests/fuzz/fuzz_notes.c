/* The sections that linkers and clang add: notes, block maps and pseudo-probes. The first byte chooses. */
#include "fdo/block_map.h"
#include "fdo/pseudo_probes.h"
#include "fuzz.h"

static void parse_block_map(uint32_t type, struct span bytes)
{
	AUTO_BLOCK_MAP struct block_map map = {0};
	if (!succeeded(block_map_parse("input", type, bytes, &map)))
		return;
	VEC_EACH (function, &map.functions)
		EXPECT((size_t)function->first_block + function->block_count <= map.blocks.count);
	VEC_EACH (block, &map.blocks)
		EXPECT(block->function < map.functions.count);
}

static void parse_probes(struct cursor *input)
{
	static const struct elf_symbol symbols[] = {{"main", 0x1000, 0x100, 1, STT_FUNC, STB_GLOBAL},
	                                            {"balance", 0x1100, 0x100, 1, STT_FUNC, STB_GLOBAL}};
	struct probe_sections sections = {"input", .descriptions = take_part(input),
	                                  .symbols = {symbols, COUNT_OF(symbols)}};
	sections.probes = rest_of(input);
	AUTO_PSEUDO_PROBES struct pseudo_probes probes = {0};
	if (!succeeded(pseudo_probes_parse(&sections, &probes)))
		return;
	VEC_EACH (function, &probes.functions) {
		read_bytes(function->name);
		EXPECT(function->caller == NO_CALLER || function->caller < (size_t)(function - probes.functions.items));
	}
	VEC_EACH (probe, &probes.probes)
		EXPECT(probe->function < probes.functions.count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_over(data, size);
	uint8_t choice = cursor_u8(&input);
	if (choice % 4 == 0)
		EXPECT(elf_notes_build_id(rest_of(&input), choice & 4 ? 8 : 4, choice & 8).size <= BUILD_ID_LIMIT);
	else if (choice % 4 == 3)
		parse_probes(&input);
	else
		parse_block_map(choice % 4 == 1 ? SHT_BLOCK_MAP : SHT_BLOCK_MAP_UNVERSIONED, rest_of(&input));
	return 0;
}
