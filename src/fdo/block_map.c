#include "fdo/block_map.h"

enum { VERSION_RELATIVE_OFFSETS = 1, VERSION_IDS = 2, VERSION_WIDE_FEATURES = 5, VERSION_NEWEST = 5 };

enum feature {
	HAS_ENTRY_COUNT = 1 << 0,
	HAS_FREQUENCIES = 1 << 1,
	HAS_PROBABILITIES = 1 << 2,
	HAS_SEVERAL_RANGES = 1 << 3,
	OMITS_BLOCKS = 1 << 4,
	HAS_CALL_SITES = 1 << 5,
	HAS_HASHES = 1 << 6,
	HAS_MEASURED_COUNTS = 1 << 7,
	KNOWN_FEATURES = 0xff,
};

enum { BLOCK_IS_LANDING_PAD = 1 << 2, BLOCK_CAN_FALL_THROUGH = 1 << 3 };

struct function_parser {
	struct cursor *cursor;
	struct block_map *map;
	unsigned version, features;
	uint32_t block_count;
};

/* Each call site's end counts from the one before, and the rest of the block from the last. */
static uint64_t read_block_size(struct function_parser *parser)
{
	uint64_t size = 0, calls = parser->features & HAS_CALL_SITES ? cursor_uleb(parser->cursor) : 0;
	for (uint64_t i = 0; i < calls && !parser->cursor->failed; i++)
		size += cursor_uleb(parser->cursor);
	return size + cursor_uleb(parser->cursor);
}

static void read_range(struct function_parser *parser)
{
	struct cursor *cursor = parser->cursor;
	uint64_t base = cursor_u64(cursor), count = cursor_uleb(cursor);
	for (uint64_t i = 0; i < count && !cursor->failed; i++, parser->block_count++) {
		uint64_t id = parser->version >= VERSION_IDS ? cursor_uleb(cursor) : i;
		link_addr address = {base + cursor_uleb(cursor)};
		uint64_t size = read_block_size(parser), traits = cursor_uleb(cursor);
		if (parser->features & HAS_HASHES)
			cursor_u64(cursor);
		if (id > UINT32_MAX || size > UINT32_MAX)
			cursor_fail(cursor);
		if (parser->version >= VERSION_RELATIVE_OFFSETS)
			base = address.value + size;
		if (!parser->block_count)
			VEC_PUSH(&parser->map->functions, (struct mapped_function){parser->map->blocks.count});
		VEC_LAST(&parser->map->functions)->block_count++;
		VEC_PUSH(&parser->map->blocks,
		         (struct mapped_block){.address = address,
		                               .size = (uint32_t)size,
		                               .id = (uint32_t)id,
		                               .function = parser->map->functions.count - 1,
		                               .is_entry = !parser->block_count,
		                               .is_landing_pad = traits & BLOCK_IS_LANDING_PAD,
		                               .can_fall_through = traits & BLOCK_CAN_FALL_THROUGH});
	}
}

static void skip_numbers(struct cursor *cursor, unsigned count)
{
	while (count--)
		cursor_uleb(cursor);
}

/* The compiler's own estimates, from -mllvm -pgo-analysis-map. */
static void skip_estimates(struct function_parser *parser)
{
	struct cursor *cursor = parser->cursor;
	unsigned features = parser->features, measured = !!(features & HAS_MEASURED_COUNTS);
	skip_numbers(cursor, !!(features & HAS_ENTRY_COUNT));
	if (!(features & (HAS_FREQUENCIES | HAS_PROBABILITIES)))
		return;
	for (uint32_t i = 0; i < parser->block_count; i++) {
		skip_numbers(cursor, !!(features & HAS_FREQUENCIES) + measured);
		uint64_t successors = features & HAS_PROBABILITIES ? cursor_uleb(cursor) : 0;
		for (uint64_t j = 0; j < successors && !cursor->failed; j++)
			skip_numbers(cursor, 2 + measured);
	}
}

static struct error *read_version(const char *path, struct function_parser *parser)
{
	parser->version = cursor_u8(parser->cursor);
	if (parser->version > VERSION_NEWEST)
		return error_cure(error_new("%s: its block address map has version %u, and hotfield reads 0 to %d",
		                            path, parser->version, VERSION_NEWEST),
		                  "build with clang 23 or older");
	parser->features = cursor_unsigned(parser->cursor, parser->version >= VERSION_WIDE_FEATURES ? 2 : 1);
	if (parser->features & ~KNOWN_FEATURES)
		return error_cure(error_new("%s: its block address map, version %u, has unknown features 0x%x", path,
		                            parser->version, parser->features & ~KNOWN_FEATURES),
		                  "build with plain -fbasic-block-address-map");
	if (parser->features & OMITS_BLOCKS)
		return error_cure(error_new("%s: its block address map leaves out the blocks", path),
		                  "build without -basic-block-address-map-skip-bb-entries");
	return NULL;
}

struct error *block_map_parse(const char *path, uint32_t section_type, struct span bytes, struct block_map *map)
{
	struct cursor cursor = cursor_of(bytes);
	while (cursor_left(&cursor)) {
		size_t start = cursor_position(&cursor);
		struct function_parser parser = {.cursor = &cursor, .map = map};
		if (section_type == SHT_BLOCK_MAP)
			TRY(read_version(path, &parser));
		if (!map->functions.count || parser.version < map->version)
			map->version = parser.version;
		uint64_t ranges = parser.features & HAS_SEVERAL_RANGES ? cursor_uleb(&cursor) : 1;
		for (uint64_t i = 0; i < ranges && !cursor.failed; i++)
			read_range(&parser);
		skip_estimates(&parser);
		if (cursor.failed)
			return error_cure(error_new("%s: its block address map is damaged at byte %#zx", path, start),
			                  "link it again");
	}
	return NULL;
}

struct error *block_map_read(struct elf_file *file, struct block_map *map)
{
	if (!file->is_64_bit || file->is_big_endian)
		return error_new("%s: Propeller profiles need a 64-bit little-endian binary", file->path);
	VEC_EACH (section, &file->sections) {
		if (section->type != SHT_BLOCK_MAP && section->type != SHT_BLOCK_MAP_UNVERSIONED)
			continue;
		struct span bytes;
		TRY(elf_section_read(file, section, &bytes));
		TRY(block_map_parse(file->path, section->type, bytes, map));
	}
	if (map->blocks.count)
		return NULL;
	return error_cure(error_new("%s has no block address map (SHT_LLVM_BB_ADDR_MAP)", file->path),
	                  "build it with clang -fbasic-block-address-map (before clang 19, "
	                  "-fbasic-block-sections=labels), and record again");
}

void block_map_free(struct block_map *map)
{
	VEC_FREE(&map->functions);
	VEC_FREE(&map->blocks);
}
