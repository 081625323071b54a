#include "fdo/pseudo_probes.h"

#include "base/table.h"
#include "fdo/source_profile.h"

/* From libiberty, whose md5.h is not installed. */
void *md5_buffer(const char *bytes, size_t size, void *digest);

enum { PROBE_KIND_MASK = 0x0f, PROBE_IS_SENTINEL = 0x20, PROBE_HAS_DISCRIMINATOR = 0x40, PROBE_IS_RELATIVE = 0x80 };

/* What is known of the name with this hash. */
struct named {
	uint64_t guid;
	struct span name;
	uint64_t checksum;
	link_addr address;
	unsigned address_count;
};

struct probe_parser {
	struct cursor cursor;
	struct table names;
	struct pseudo_probes *out;
	link_addr last; /* Of the probe before, which the next may count from. */
	unsigned candidates_for_last;
	bool has_absolute_addresses; /* As up to clang 15; `last` then carries on into the next function. */
};

static bool read_descriptions(struct table *names, struct span section)
{
	struct cursor cursor = cursor_of(section);
	while (cursor_left(&cursor)) {
		struct named *named = table_add(names, &(uint64_t){cursor_u64(&cursor)}, NULL);
		named->checksum = cursor_u64(&cursor);
		named->name.size = cursor_uleb(&cursor);
		named->name.bytes = cursor_take(&cursor, named->name.size);
	}
	return !cursor.failed;
}

static void note_symbols(struct table *names, struct elf_symbols symbols)
{
	VEC_EACH (symbol, &symbols) {
		if (symbol->type != STT_FUNC || symbol->section == SHN_UNDEF)
			continue;
		uint64_t digest[2];
		md5_buffer(symbol->name, strlen(symbol->name), digest);
		struct named *named = table_add(names, &digest[0], NULL);
		named->address_count += named->address.value != symbol->value;
		named->address.value = symbol->value;
	}
}

static void count_from_symbol(struct probe_parser *parser, uint64_t guid)
{
	const struct named *named = table_find(&parser->names, &guid);
	parser->last = named ? named->address : (link_addr){0};
	parser->candidates_for_last = named ? named->address_count : 0;
}

static void read_probe(struct probe_parser *parser, uint32_t function)
{
	struct cursor *cursor = &parser->cursor;
	uint32_t id = (uint32_t)cursor_uleb(cursor);
	uint8_t traits = cursor_u8(cursor);
	if (traits & PROBE_IS_RELATIVE) {
		parser->last.value += (uint64_t)cursor_sleb(cursor);
	} else if (traits & PROBE_IS_SENTINEL) {
		count_from_symbol(parser, cursor_u64(cursor));
	} else {
		parser->last.value = cursor_u64(cursor);
		parser->candidates_for_last = parser->last.value != 0;
		parser->has_absolute_addresses = true;
	}
	uint32_t discriminator = traits & PROBE_HAS_DISCRIMINATOR ? (uint32_t)cursor_uleb(cursor) : 0;
	if (traits & PROBE_IS_SENTINEL)
		return;
	parser->out->unplaced += parser->candidates_for_last > 1;
	if (parser->candidates_for_last == 1)
		VEC_PUSH(&parser->out->probes,
		         (struct pseudo_probe){parser->last, function, id, discriminator, traits & PROBE_KIND_MASK});
}

static void read_function(struct probe_parser *parser, uint32_t caller, unsigned depth)
{
	struct cursor *cursor = &parser->cursor;
	if (depth == INLINE_DEPTH_LIMIT)
		cursor_fail(cursor);
	struct probed_function function = {.caller = caller, .call_probe = depth ? (uint32_t)cursor_uleb(cursor) : 0};
	uint64_t guid = cursor_u64(cursor), probe_count = cursor_uleb(cursor), callee_count = cursor_uleb(cursor);
	const struct named *named = table_find(&parser->names, &guid);
	if (named) {
		function.name = named->name;
		function.checksum = named->checksum;
	}
	if (!depth && !parser->has_absolute_addresses)
		count_from_symbol(parser, guid);
	uint32_t index = (uint32_t)parser->out->functions.count;
	VEC_PUSH(&parser->out->functions, function);
	for (uint64_t i = 0; i < probe_count && !cursor->failed; i++)
		read_probe(parser, index);
	for (uint64_t i = 0; i < callee_count && !cursor->failed; i++)
		read_function(parser, index, depth + 1);
}

static int by_address(const void *left, const void *right)
{
	const struct pseudo_probe *a = left, *b = right;
	if (a->address.value != b->address.value)
		return COMPARE(a->address.value, b->address.value);
	/* A call's probe comes last, where a search for the address ends. */
	if (a->is_call != b->is_call)
		return COMPARE(a->is_call, b->is_call);
	return a->function != b->function ? COMPARE(a->function, b->function) : COMPARE(a->id, b->id);
}

struct error *pseudo_probes_parse(const struct probe_sections *sections, struct pseudo_probes *probes)
{
	struct probe_parser parser = {cursor_of(sections->probes), TABLE_OF(struct named, guid), probes};
	bool described = read_descriptions(&parser.names, sections->descriptions);
	note_symbols(&parser.names, sections->symbols);
	while (described && cursor_left(&parser.cursor))
		read_function(&parser, NO_CALLER, 0);
	table_free(&parser.names);
	VEC_SORT(&probes->probes, by_address);
	if (described && !parser.cursor.failed)
		return NULL;
	return error_cure(error_new("%s: section %s is damaged, or nests more than %d deep", sections->path,
	                            described ? ".pseudo_probe" : ".pseudo_probe_desc", INLINE_DEPTH_LIMIT),
	                  "link it again");
}

void pseudo_probes_free(struct pseudo_probes *probes)
{
	VEC_FREE(&probes->functions);
	VEC_FREE(&probes->probes);
}
