#include "elf/symbol_table.h"

#include "base/arena.h"
#include "base/hash.h"
#include "base/lock.h"
#include "base/sort.h"
#include "base/table.h"

#include <stdatomic.h>
#include <sys/param.h>

enum { NO_SYMBOL = UINT32_MAX, STRIDE = 8 };

struct address_index {
	VEC(struct symbol_entry) entries;
	size_t sorted_count;
	atomic_bool is_built;
	VEC(struct symbol) symbols; /* One for each address. */
	VEC(uint32_t) enclosing;    /* For each symbol, the nearest earlier one that covers its start. */
	VEC(uint64_t) landmarks;    /* The start of every STRIDE-th symbol: few enough to stay in the CPU's cache. */
};

struct named_symbol {
	const struct symbol_entry *entry;
	const struct symbol *symbol;
};

struct symbol_table {
	pthread_mutex_t lock;
	struct arena arena;
	struct address_index functions, data;
	VEC(struct symbol_entry) markers;
	/* Open addressing over a power of two of slots, sized once for all the names. */
	const struct symbol_entry **names;
	size_t name_mask;
	struct table named; /* What has been asked for by name. */
};

struct symbol_table *symbol_table_new(void)
{
	struct symbol_table *table = memory_zeroed(1, sizeof(*table));
	pthread_mutex_init(&table->lock, NULL);
	table->named = TABLE_OF(struct named_symbol, entry);
	return table;
}

static void free_index(struct address_index *index)
{
	VEC_FREE(&index->entries);
	VEC_FREE(&index->symbols);
	VEC_FREE(&index->enclosing);
	VEC_FREE(&index->landmarks);
}

void symbol_table_free(struct symbol_table *table)
{
	if (!table)
		return;
	free_index(&table->functions);
	free_index(&table->data);
	VEC_FREE(&table->markers);
	free((void *)table->names);
	table_free(&table->named);
	arena_free(&table->arena);
	pthread_mutex_destroy(&table->lock);
	free(table);
}

struct arena *symbol_table_arena(struct symbol_table *table)
{
	return &table->arena;
}

void symbol_table_add(struct symbol_table *table, const struct symbol_entry *entry)
{
	struct address_index *index = entry->symbol.is_function ? &table->functions : &table->data;
	if (entry->is_marker)
		VEC_PUSH(&table->markers, *entry);
	else
		VEC_PUSH(&index->entries, *entry);
}

static uint64_t size_of(const struct symbol_entry *entry)
{
	return entry->symbol.range.end.value - entry->symbol.range.start.value;
}

static int binding_rank(const struct symbol_entry *entry)
{
	return entry->binding == STB_GLOBAL ? 2 : entry->binding != STB_WEAK;
}

/* perf's preferences: a size, a strong binding, few leading underscores, a long name. An ifunc comes before its
 * resolver whatever binding the linker gave it, since stubs and calls take their name from here. */
static bool is_better_alias(const struct symbol_entry *a, const struct symbol_entry *b)
{
	const char *a_name = a->symbol.name, *b_name = b->symbol.name;
	if (!size_of(a) != !size_of(b))
		return size_of(a) != 0;
	if (a->is_indirect != b->is_indirect)
		return a->is_indirect;
	if (binding_rank(a) != binding_rank(b))
		return binding_rank(a) > binding_rank(b);
	if (strspn(a_name, "_") != strspn(b_name, "_"))
		return strspn(a_name, "_") < strspn(b_name, "_");
	return strlen(a_name) > strlen(b_name);
}

static void sort_entries(struct address_index *index)
{
	if (index->sorted_count != index->entries.count)
		VEC_SORT_BY(&index->entries, symbol.range.start.value);
	index->sorted_count = index->entries.count;
}

/* The best of the aliases that start at `*at`, which moves past them. */
static const struct symbol_entry *take_aliases(const struct symbol_entry **at, const struct symbol_entry *end)
{
	const struct symbol_entry *best = *at;
	while (++*at < end && (*at)->symbol.range.start.value == best->symbol.range.start.value)
		if (is_better_alias(*at, best))
			best = *at;
	return best;
}

const char *symbol_table_peek_function(struct symbol_table *table, link_addr address)
{
	struct address_index *index = &table->functions;
	sort_entries(index);
	const struct symbol_entry *first = VEC_FLOOR(&index->entries, symbol.range.start.value, address.value);
	if (!first || first->symbol.range.start.value != address.value)
		return NULL;
	const struct symbol_entry *before = VEC_FLOOR(&index->entries, symbol.range.start.value, address.value - 1);
	first = before && address.value ? before + 1 : index->entries.items;
	return take_aliases(&first, index->entries.items + index->entries.count)->symbol.name;
}

static uint32_t covering(const struct address_index *index, uint32_t candidate, link_addr address)
{
	while (candidate != NO_SYMBOL && !link_range_has(index->symbols.items[candidate].range, address))
		candidate = index->enclosing.items[candidate];
	return candidate;
}

/* A symbol may be in both of a file's tables, and a C++ constructor has two names that differ in one digit. */
static bool are_one_function(const char *a, const char *b)
{
	size_t same = 0;
	while (a[same] && a[same] == b[same])
		same++;
	bool is_variant = same && strchr("CD", a[same - 1]) && a[same] && b[same];
	return a[same] == b[same] || (is_variant && strcmp(a + same + 1, b + same + 1) == 0);
}

static void build_index(struct address_index *index)
{
	sort_entries(index);
	if (!index->entries.count)
		return;
	VEC_RESERVE(&index->symbols, index->entries.count);
	VEC_RESERVE(&index->enclosing, index->entries.count);
	const struct symbol_entry *end = index->entries.items + index->entries.count;
	for (const struct symbol_entry *next = index->entries.items; next < end;) {
		const struct symbol_entry *alias = next, *best = take_aliases(&next, end);
		struct symbol symbol = best->symbol;
		for (; alias < next; alias++)
			symbol.has_aliases |= alias != best && !are_one_function(alias->symbol.name, symbol.name);
		uint32_t enclosing = covering(index, (uint32_t)index->symbols.count - 1, symbol.range.start);
		if (!size_of(best)) {
			uint64_t limit =
				next < end ? MIN(best->limit.value, next->symbol.range.start.value) : best->limit.value;
			if (enclosing != NO_SYMBOL)
				limit = MIN(limit, index->symbols.items[enclosing].range.end.value);
			/* Inside a function only a global label names a part, as each of the kernel's thunks is named.
			 */
			if ((enclosing != NO_SYMBOL && best->binding == STB_LOCAL) || limit <= symbol.range.start.value)
				continue;
			symbol.range.end.value = limit;
		}
		if (index->symbols.count % STRIDE == 0)
			VEC_PUSH(&index->landmarks, symbol.range.start.value);
		VEC_PUSH(&index->symbols, symbol);
		VEC_PUSH(&index->enclosing, enclosing);
	}
}

static struct address_index *built(struct symbol_table *table, struct address_index *index)
{
	if (atomic_load_explicit(&index->is_built, memory_order_acquire))
		return index;
	HOLD_LOCK(&table->lock);
	if (!index->is_built)
		build_index(index);
	index->is_built = true;
	return index;
}

static const struct symbol *symbol_at(const struct address_index *index, link_addr address)
{
	size_t passed = sorted_count_at_most(index->landmarks.items, index->landmarks.count, sizeof(uint64_t), 0,
	                                     address.value);
	if (!passed)
		return NULL;
	size_t first = (passed - 1) * STRIDE, floor = first;
	/* Unlike those of a search, these loads do not wait for one another. */
	for (size_t i = first + 1; i < MIN(first + STRIDE, index->symbols.count); i++)
		floor += index->symbols.items[i].range.start.value <= address.value;
	uint32_t found = covering(index, (uint32_t)floor, address);
	return found == NO_SYMBOL ? NULL : &index->symbols.items[found];
}

const struct symbol *symbol_table_function_at(struct symbol_table *table, link_addr address)
{
	return symbol_at(built(table, &table->functions), address);
}

const struct symbol *symbol_table_data_at(struct symbol_table *table, link_addr address)
{
	return symbol_at(built(table, &table->data), address);
}

struct symbol_list symbol_table_functions(struct symbol_table *table)
{
	const struct address_index *index = built(table, &table->functions);
	size_t count = index->symbols.count;
	while (count && index->symbols.items[count - 1].is_import)
		count--;
	return (struct symbol_list){index->symbols.items, count};
}

static const struct symbol_entry **slot_for(struct symbol_table *table, const char *name)
{
	size_t at = hash_string(name) & table->name_mask;
	while (table->names[at] && strcmp(table->names[at]->symbol.name, name) != 0)
		at = (at + 1) & table->name_mask;
	return &table->names[at];
}

static void add_names(struct symbol_table *table, const struct symbol_entry *entries, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct symbol_entry **slot = slot_for(table, entries[i].symbol.name);
		if (!*slot || ((*slot)->binding == STB_LOCAL && entries[i].binding != STB_LOCAL))
			*slot = &entries[i];
	}
}

static void index_names(struct symbol_table *table)
{
	size_t count = table->functions.entries.count + table->data.entries.count + table->markers.count;
	while (table->name_mask < 2 * count)
		table->name_mask = 2 * table->name_mask + 1;
	table->names = memory_zeroed(table->name_mask + 1, sizeof(void *));
	add_names(table, table->functions.entries.items, table->functions.entries.count);
	add_names(table, table->data.entries.items, table->data.entries.count);
	add_names(table, table->markers.items, table->markers.count);
}

/* The very symbol that its address gives, where that has the same name; else an alias with the same extent. */
static const struct symbol *symbol_for(struct symbol_table *table, const struct symbol_entry *entry)
{
	const struct symbol *found =
		symbol_at(entry->symbol.is_function ? &table->functions : &table->data, entry->symbol.range.start);
	if (!found || found->range.start.value != entry->symbol.range.start.value)
		return &entry->symbol;
	if (strcmp(found->name, entry->symbol.name) == 0)
		return found;
	struct symbol *alias = arena_copy(&table->arena, found, 1, sizeof(*found));
	alias->name = entry->symbol.name;
	return alias;
}

const struct symbol *symbol_table_named(struct symbol_table *table, const char *name)
{
	built(table, &table->functions);
	built(table, &table->data);
	HOLD_LOCK(&table->lock);
	if (!table->names)
		index_names(table);
	const struct symbol_entry *entry = *slot_for(table, name);
	if (!entry)
		return NULL;
	struct named_symbol *named = table_add(&table->named, &entry, NULL);
	if (!named->symbol)
		named->symbol = symbol_for(table, entry);
	return named->symbol;
}
