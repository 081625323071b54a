/* The formats are in section 6.1.1 of DWARF 5, and in the appendix ".gdb_index section format" of GDB's manual.
 * Names are told apart by their hashes alone: a collision only adds a unit. */
#include "debuginfo/name_index.h"

#include "base/hash.h"
#include "base/sort.h"

enum {
	FREE_UNIT_COUNT = 32,       /* So few are quickly scanned, however few the binary has. */
	ABBREVIATIONS_LIMIT = 4096, /* Bytes, searched for each entry. LLVM's take a few hundred. */
	IDX_COMPILE_UNIT = 1,
	GDB_UNIT_MASK = 0xffffff,
	GDB_KIND_SHIFT = 28,
	GDB_KIND_MASK = 7,
	GDB_KIND_FUNCTION = 3,
};

/* One table of .debug_names. Unless the linker has merged them, each unit has its own. */
struct names_table {
	uint8_t offset_size;
	struct cursor units, buckets, hashes, entry_offsets, abbreviations, entries;
};

struct gdb_name {
	uint64_t hash;        /* Without its scope. */
	uint32_t list_offset; /* Of its units, in the pool. */
};

struct name_index {
	const struct unit_index *units;
	bool *is_covered; /* By a unit's place in the file, as is every array of marks. */
	size_t units_left;
	struct index_gaps gaps;
	VEC(struct names_table) tables;
	VEC(struct gdb_name) gdb_names;
	struct cursor gdb_units, gdb_pool;
};

const char *name_without_scope(const char *name)
{
	const char *last = name;
	int nesting = 0;
	for (const char *at = name; *at; at++) {
		nesting += (*at == '<' || *at == '(') - (*at == ')' || (*at == '>' && (at == name || at[-1] != '-')));
		if (!nesting && at[0] == ':' && at[1] == ':')
			last = at + 2;
	}
	return last;
}

/* UINT64_MAX past the end. */
static uint64_t item_at(struct cursor array, uint64_t number, uint8_t size)
{
	cursor_array(&array, number, size);
	uint64_t item = cursor_unsigned(&array, size);
	return array.failed ? UINT64_MAX : item;
}

/* False where no unit starts at that offset in .debug_info. */
static bool mark_unit(const struct name_index *index, uint64_t offset, bool *marks)
{
	const uint8_t *section = index->units->main->sections[DEBUG_INFO].bytes;
	for (size_t low = 0, high = index->units->in_order.count; low < high;) {
		size_t middle = low + (high - low) / 2;
		uint64_t start = (uintptr_t)index->units->in_order.items[middle]->bytes.bytes - (uintptr_t)section;
		if (start == offset)
			return marks[middle] = true;
		if (start < offset)
			low = middle + 1;
		else
			high = middle;
	}
	return false;
}

static bool read_names_table(struct name_index *index, struct cursor *section)
{
	struct names_table table;
	struct cursor bytes = take_length_prefixed(section, &table.offset_size);
	uint32_t padded_version = cursor_u32(&bytes);
	uint64_t unit_count = cursor_u32(&bytes), type_unit_counts = cursor_u64(&bytes);
	uint64_t bucket_count = cursor_u32(&bytes), name_count = cursor_u32(&bytes);
	uint32_t abbreviations_size = cursor_u32(&bytes);
	struct cursor producer = cursor_slice(&bytes, cursor_u32(&bytes));
	const char *vendor = cursor_take(&producer, 4);
	/* GDB's tables list one unit for a name. The units of a table that is passed over count as not covered. */
	if (padded_version != 5 || !vendor || memcmp(vendor, "LLVM", 4) != 0 || type_unit_counts || !bucket_count ||
	    abbreviations_size > ABBREVIATIONS_LIMIT)
		return !bytes.failed;
	table.units = cursor_slice(&bytes, unit_count * table.offset_size);
	table.buckets = cursor_slice(&bytes, bucket_count * 4);
	table.hashes = cursor_slice(&bytes, name_count * 4);
	cursor_array(&bytes, name_count, table.offset_size); /* The names' text. */
	table.entry_offsets = cursor_slice(&bytes, name_count * table.offset_size);
	table.abbreviations = cursor_slice(&bytes, abbreviations_size);
	table.entries = cursor_slice(&bytes, cursor_left(&bytes));
	VEC_PUSH(&index->tables, table);
	for (uint64_t i = 0; i < unit_count; i++)
		if (!mark_unit(index, item_at(table.units, i, table.offset_size), index->is_covered))
			return false;
	return !bytes.failed;
}

static uint64_t read_entry_value(struct cursor *entries, uint64_t form)
{
	switch (form) {
	case DW_FORM_flag_present:
		return 1;
	case DW_FORM_data1:
		return cursor_u8(entries);
	case DW_FORM_data2:
		return cursor_u16(entries);
	case DW_FORM_data4:
	case DW_FORM_ref4:
		return cursor_u32(entries);
	default: /* LLVM writes no other. */
		cursor_fail(entries);
		return 0;
	}
}

/* A cursor at the abbreviation's tag. */
static struct cursor find_abbreviation(struct cursor abbreviations, uint64_t code)
{
	while (!abbreviations.failed && cursor_uleb(&abbreviations) != code) {
		cursor_uleb(&abbreviations);
		for (uint64_t attribute = 1; attribute; cursor_uleb(&abbreviations))
			attribute = cursor_uleb(&abbreviations);
	}
	return abbreviations;
}

/* Reads one name's entries. */
static bool mark_entries(const struct name_index *index, const struct names_table *table, struct cursor *entries,
                         bool *marks)
{
	for (uint64_t code; (code = cursor_uleb(entries));) {
		struct cursor abbreviation = find_abbreviation(table->abbreviations, code);
		uint64_t tag = cursor_uleb(&abbreviation);
		uint64_t unit = cursor_left(&table->units) == table->offset_size ? 0 : UINT64_MAX;
		for (uint64_t attribute; (attribute = cursor_uleb(&abbreviation));) {
			uint64_t value = read_entry_value(entries, cursor_uleb(&abbreviation));
			unit = attribute == IDX_COMPILE_UNIT ? value : unit;
		}
		/* A constructor has its class's name. */
		bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
		if (abbreviation.failed ||
		    (!is_function && !mark_unit(index, item_at(table->units, unit, table->offset_size), marks)))
			return false;
	}
	return !entries->failed;
}

static bool mark_in_table(const struct name_index *index, const struct names_table *table, uint32_t hash, bool *marks)
{
	uint64_t bucket_count = cursor_left(&table->buckets) / 4, name_count = cursor_left(&table->hashes) / 4;
	uint64_t first = item_at(table->buckets, hash % bucket_count, 4); /* From 1. */
	struct cursor entries = table->entries;
	size_t bytes_read = 0;
	for (uint64_t i = first - 1; i < name_count; i++) {
		uint64_t its_hash = item_at(table->hashes, i, 4);
		if (its_hash % bucket_count != hash % bucket_count)
			return i >= first;
		if (its_hash != hash)
			continue;
		uint64_t offset = item_at(table->entry_offsets, i, table->offset_size);
		cursor_seek(&entries, offset);
		if (!mark_entries(index, table, &entries, marks) ||
		    (bytes_read += cursor_position(&entries) - offset) > cursor_left(&table->entries))
			return false;
	}
	return first <= name_count;
}

static bool mark_in_tables(const struct name_index *index, const char *name, bool *marks)
{
	uint32_t hash = 5381;
	for (const uint8_t *at = (const uint8_t *)name; *at; at++) {
		if (*at > 127) /* It would need Unicode's case folding. */
			return false;
		hash = hash * 33 + (*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
	}
	VEC_EACH (table, &index->tables)
		if (!mark_in_table(index, table, hash, marks))
			return false;
	return true;
}

/* Takes the list's size from `bytes_left`, which ends the work where many names share a long one. */
static bool mark_gdb_list(const struct name_index *index, uint32_t offset, bool *marks, bool *has_data,
                          int64_t *bytes_left)
{
	struct cursor pool = index->gdb_pool;
	cursor_seek(&pool, offset);
	struct cursor list = cursor_slice(&pool, cursor_u32(&pool) * (uint64_t)4);
	*bytes_left -= (int64_t)cursor_left(&list);
	while (cursor_left(&list)) {
		uint32_t entry = cursor_u32(&list);
		*has_data |= (entry >> GDB_KIND_SHIFT & GDB_KIND_MASK) != GDB_KIND_FUNCTION;
		if (!mark_unit(index, item_at(index->gdb_units, (uint64_t)(entry & GDB_UNIT_MASK) * 2, 8), marks))
			return false;
	}
	return !list.failed && *bytes_left >= 0;
}

/* Enough to read every list and name several times over. */
static int64_t gdb_allowance(const struct name_index *index)
{
	return 4 * (int64_t)cursor_left(&index->gdb_pool);
}

/* A linker lists every unit, but has names only of those compiled with -ggnu-pubnames. So a unit is covered once a name
 * leads to it. That takes a walk over all names, which also frees them of scopes that each compiler spells its way. */
static bool read_gdb_index(struct name_index *index, struct cursor section)
{
	enum { UNITS, TYPE_UNITS, ADDRESSES, SYMBOLS, AFTER_SYMBOLS, POOL_SINCE_9, AREA_LIMIT };
	uint32_t version = cursor_u32(&section), starts[AREA_LIMIT];
	unsigned pool = version >= 9 ? POOL_SINCE_9 : AFTER_SYMBOLS;
	for (unsigned i = 0; i <= pool; i++)
		starts[i] = cursor_u32(&section);
	cursor_seek(&section, starts[UNITS]);
	index->gdb_units = cursor_slice(&section, starts[TYPE_UNITS] - starts[UNITS]);
	cursor_seek(&section, starts[SYMBOLS]);
	struct cursor slots = cursor_slice(&section, starts[AFTER_SYMBOLS] - starts[SYMBOLS]);
	cursor_seek(&section, starts[pool]);
	index->gdb_pool = cursor_slice(&section, cursor_left(&section));
	if (section.failed || version < 7 || version > 9)
		return false;
	/* The linkers write version 7, and GDB the later ones. */
	index->gaps = (struct index_gaps){.nested_records = true, .later_definitions = version > 7};
	for (int64_t bytes_left = gdb_allowance(index); cursor_left(&slots);) {
		uint32_t name_offset = cursor_u32(&slots), list_offset = cursor_u32(&slots);
		if (!name_offset && !list_offset)
			continue;
		struct cursor text = index->gdb_pool;
		cursor_seek(&text, name_offset);
		const char *name = name_without_scope(cursor_string(&text));
		if (text.failed || (bytes_left -= (int64_t)(cursor_position(&text) - name_offset)) < 0)
			return false;
		/* gold cannot read the strings of clang's DWARF 5, and finds only "(anonymous namespace)" there. */
		if (*name == '(')
			continue;
		bool has_data = false;
		if (!mark_gdb_list(index, list_offset, index->is_covered, &has_data, &bytes_left))
			return false;
		if (has_data)
			VEC_PUSH(&index->gdb_names, (struct gdb_name){hash_string(name), list_offset});
	}
	VEC_SORT_BY(&index->gdb_names, hash);
	return !slots.failed;
}

static bool mark_in_gdb_index(const struct name_index *index, const char *name, bool *marks)
{
	uint64_t hash = hash_string(name);
	int64_t bytes_left = gdb_allowance(index);
	bool has_data = false;
	const struct gdb_name *names = index->gdb_names.items, *last = VEC_FLOOR(&index->gdb_names, hash, hash);
	for (size_t i = last ? (size_t)(last - names) + 1 : 0; i && names[i - 1].hash == hash; i--)
		if (!mark_gdb_list(index, names[i - 1].list_offset, marks, &has_data, &bytes_left))
			return false;
	return true;
}

/* The producers differ in which unit they list for what lies in a type unit, or in a partial one of dwz's. */
static bool has_only_compilation_units(const struct unit_index *units)
{
	VEC_EACH (unit, &units->in_order) {
		uint8_t kind = 0;
		dwarf_cu_info((*unit)->unit.die.cu, NULL, &kind, NULL, NULL, NULL, NULL, NULL);
		if (kind != DW_UT_compile && kind != DW_UT_skeleton)
			return false;
	}
	return !units->shared;
}

struct name_index *name_index_read(struct debuginfo *debuginfo)
{
	const struct unit_index *units = debuginfo->units;
	struct cursor names = cursor_of(elf_section_bytes(units->main->elf, ".debug_names"));
	struct cursor gdb = cursor_of(elf_section_bytes(units->main->elf, ".gdb_index"));
	if ((!cursor_left(&names) && !cursor_left(&gdb)) || !has_only_compilation_units(units))
		return NULL;
	struct name_index *index = memory_zeroed(1, sizeof(*index));
	index->units = units;
	index->is_covered = memory_zeroed(units->in_order.count, sizeof(bool));
	/* Where the whole pass comes after all, half as much has then been spent in vain. */
	index->units_left = units->in_order.count / 2 + FREE_UNIT_COUNT;
	bool is_sound = true;
	while (is_sound && cursor_left(&names))
		is_sound = read_names_table(index, &names);
	if (is_sound && (index->tables.count || read_gdb_index(index, gdb)))
		return index;
	name_index_free(index);
	return NULL;
}

void name_index_free(struct name_index *index)
{
	if (!index)
		return;
	VEC_FREE(&index->tables);
	VEC_FREE(&index->gdb_names);
	free(index->is_covered);
	free(index);
}

struct index_gaps name_index_gaps(const struct name_index *index)
{
	return index->gaps;
}

bool name_index_find(struct name_index *index, const char *name, unit_vec *units)
{
	AUTO_FREE bool *marks = memory_zeroed(index->units->in_order.count, sizeof(bool));
	if (!(index->tables.count ? mark_in_tables : mark_in_gdb_index)(index, name, marks))
		return false;
	bool is_listed = false;
	for (size_t i = 0; i < index->units->in_order.count; i++) {
		is_listed |= marks[i];
		if (marks[i] || !index->is_covered[i])
			VEC_PUSH(units, &index->units->in_order.items[i]->unit);
	}
	if (!is_listed || units->count > index->units_left)
		return false;
	index->units_left -= units->count;
	return true;
}
