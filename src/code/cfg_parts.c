/* Which symbols are parts of one function. Names say most of it; where several functions share a name, jumps do. */
#include "base/compare_text.h"
#include "base/hash.h"
#include "base/table.h"
#include "code/cfg_builder.h"
#include "elf/symbol_suffix.h"

/* Past this many symbols of one name, only those of about the same rank by address are compared. */
enum { NAMESAKE_LIMIT = 16 };

/* The symbols of one name, each list by rising address. */
struct family {
	uint64_t name_hash;
	VEC(const struct symbol *) functions, parts;
};

struct ownership {
	uint64_t function_start;
	uint64_t name_hash;
};

struct families {
	struct table by_name;  /* struct family */
	struct table by_alias; /* struct ownership, for functions that are listed under another name */
};

/* The length of "f" in "f.cold", "f.cold.2", "f.__part.2" and "f.eh"; 0 for any other name. */
static size_t owner_name_length(const char *name)
{
	if (!strchr(name, '.'))
		return 0;
	size_t whole = strlen(name), length = length_without_last_suffix(name, whole, SUFFIX_FRAGMENT);
	return length < whole ? length : 0;
}

static void find_function_by_alias(struct image *image, struct families *families, struct family *family)
{
	const char *part_name = family->parts.items[0]->name;
	AUTO_FREE char *name = string_format("%.*s", (int)owner_name_length(part_name), part_name);
	const struct symbol *alias = image_symbol_named(image, name);
	const struct symbol *function = alias ? image_function_symbol(image, alias->range.start) : NULL;
	if (!function || owner_name_length(function->name))
		return;
	VEC_PUSH(&family->functions, function);
	struct ownership *ownership = table_add(&families->by_alias, &function->range.start.value, NULL);
	ownership->name_hash = family->name_hash;
}

static void *families_make(struct image *image)
{
	struct families *families = memory_zeroed(1, sizeof(*families));
	*families = (struct families){TABLE_OF(struct family, name_hash), TABLE_OF(struct ownership, function_start)};
	struct symbol_list symbols = image_function_symbols(image);
	VEC_EACH (symbol, &symbols) {
		size_t length = owner_name_length(symbol->name);
		if (!length)
			continue;
		struct family *family =
			table_add(&families->by_name, &(uint64_t){hash_bytes(symbol->name, length)}, NULL);
		VEC_PUSH(&family->parts, symbol);
	}
	for (size_t i = 0; families->by_name.count && i < symbols.count; i++) {
		struct family *family = table_find(&families->by_name, &(uint64_t){hash_string(symbols.items[i].name)});
		if (family)
			VEC_PUSH(&family->functions, &symbols.items[i]);
	}
	for (size_t i = 0; i < families->by_name.count; i++) {
		struct family *family = table_at(&families->by_name, i);
		if (!family->functions.count)
			find_function_by_alias(image, families, family);
	}
	return families;
}

static void families_release(void *state)
{
	struct families *families = state;
	for (size_t i = 0; i < families->by_name.count; i++) {
		struct family *family = table_at(&families->by_name, i);
		VEC_FREE(&family->functions);
		VEC_FREE(&family->parts);
	}
	table_free(&families->by_name);
	table_free(&families->by_alias);
	free(families);
}

static const struct image_attachment families_kind = {families_make, families_release};

static bool jumps_into(struct image *image, const struct symbol *from, struct link_range to)
{
	const struct isa *isa = isa_for(image_arch(image));
	struct span code = image_bytes(image, from->range.start);
	uint64_t start = from->range.start.value, size = from->range.end.value - start;
	struct lifted lifted;
	for (size_t done = 0; isa && size <= CFG_CODE_LIMIT && done < size && done < code.size;
	     done += lifted.insn.length) {
		isa->lift((struct span){code.bytes + done, code.size - done}, (link_addr){start + done}, &lifted);
		if ((lifted.insn.flow == FLOW_JUMP || lifted.insn.flow == FLOW_BRANCH) &&
		    link_range_has(to, lifted.insn.target))
			return true;
	}
	return false;
}

static size_t rank_among(const struct symbol *const *symbols, size_t count, const struct symbol *symbol)
{
	size_t low = 0, high = count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (symbols[middle]->range.start.value < symbol->range.start.value)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* LLVM's outlined "f.cold.1" is a function that f calls, so that name alone proves nothing. */
static bool name_proves_part(const char *name)
{
	return !starts_with(name + owner_name_length(name), ".cold.");
}

static bool are_joined(struct image *image, const struct symbol *function, const struct symbol *part)
{
	return jumps_into(image, part, function->range) || jumps_into(image, function, part->range);
}

/* Linkers keep parts in the order of their functions. */
static size_t expected_rank(const struct family *family, size_t part)
{
	return part * family->functions.count / family->parts.count;
}

static const struct symbol *owner_in(struct image *image, const struct family *family, size_t part_rank)
{
	const struct symbol *part = family->parts.items[part_rank];
	size_t count = family->functions.count;
	if (count == 1 && name_proves_part(part->name))
		return family->functions.items[0];
	size_t rank = expected_rank(family, part_rank);
	for (size_t i = 0; i < count && i < NAMESAKE_LIMIT; i++) {
		size_t distance = (i + 1) / 2;
		const struct symbol *function =
			family->functions.items[(i % 2 ? rank + distance : rank + count - distance) % count];
		if (are_joined(image, function, part))
			return function;
	}
	return part;
}

const struct symbol *cfg_function_of(struct image *image, const struct symbol *part)
{
	size_t length = owner_name_length(part->name);
	if (!length)
		return part;
	const struct families *families = image_attached(image, &families_kind);
	const struct family *family = table_find(&families->by_name, &(uint64_t){hash_bytes(part->name, length)});
	size_t rank = family ? rank_among(family->parts.items, family->parts.count, part) : 0;
	return family && rank < family->parts.count ? owner_in(image, family, rank) : part;
}

static const struct family *family_of(struct image *image, const struct symbol *function)
{
	const struct families *families = image_attached(image, &families_kind);
	const struct ownership *ownership = table_find(&families->by_alias, &function->range.start.value);
	return table_find(&families->by_name,
	                  &(uint64_t){ownership ? ownership->name_hash : hash_string(function->name)});
}

static int compare_starts(const void *a, const void *b)
{
	return COMPARE(((const struct link_range *)a)->start.value, ((const struct link_range *)b)->start.value);
}

static bool owns(struct image *image, const struct family *family, const struct symbol *function, size_t part)
{
	size_t count = family->functions.count, rank = rank_among(family->functions.items, count, function);
	size_t distance = (rank + count - expected_rank(family, part)) % (count ? count : 1);
	bool is_near = distance <= NAMESAKE_LIMIT / 2 || count - distance <= NAMESAKE_LIMIT / 2;
	const struct symbol *owner = is_near ? owner_in(image, family, part) : NULL;
	return owner && owner->range.start.value == function->range.start.value;
}

void cfg_find_parts(struct cfg_builder *builder)
{
	const struct cfg *cfg = builder->cfg;
	const struct family *family = family_of(cfg->image, cfg->symbol);
	VEC_PUSH(&builder->parts, cfg->symbol->range);
	for (size_t i = 0; family && i < family->parts.count; i++) {
		if (owns(cfg->image, family, cfg->symbol, i))
			VEC_PUSH(&builder->parts, family->parts.items[i]->range);
	}
	VEC_SORT(&builder->parts, compare_starts);
	uint64_t size = 0;
	VEC_EACH (part, &builder->parts) {
		if (part != VEC_LAST(&builder->parts) && part->end.value > part[1].start.value)
			part->end = part[1].start;
		uint64_t part_size = part->end.value - part->start.value;
		size += part_size <= CFG_CODE_LIMIT ? part_size : CFG_CODE_LIMIT + 1;
	}
	if (size > CFG_CODE_LIMIT)
		builder->parts.count = 0;
}
