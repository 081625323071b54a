/* A catalogue in the user's cache, which spares a later run the pass over every unit. It is kept only where all of it
 * lies in one file. */
#include "base/files_seen.h"
#include "base/input_file.h"
#include "debuginfo/catalogue.h"

/* A pass over less takes a millisecond. */
enum { LEAST_INFO_SIZE = 1 << 20, SECTION_SHIFT = 56 };

static const char kind[] = "index";
static const enum debug_section sections[] = {DEBUG_INFO, DEBUG_TYPES, DEBUG_STR, DEBUG_LINE_STR};

/* A place is an offset, below the number of its section from 1; or 0 for NULL. */
struct kept_entry {
	uint64_t unit, die, name;
	uint64_t location, location_size; /* 0 for a record. */
};

typedef VEC(struct kept_entry) entry_vec;

cache_key catalogue_key(const struct debuginfo *debuginfo, bool with_function_bodies)
{
	const struct dwarf_file *file = debuginfo->units->main;
	cache_key key = {0};
	if (!debuginfo->host.cache.folder || file->sections[DEBUG_INFO].size < LEAST_INFO_SIZE)
		return key;
	VEC_EACH (unit, &debuginfo->units->in_order)
		if ((*unit)->unit.is_broken)
			return key;
	uint64_t facts[] = {file_state("/proc/self/exe"), file_state(file->elf->path), with_function_bodies,
	                    file->sections[DEBUG_INFO].size, file->sections[DEBUG_STR].size};
	if (facts[0] && facts[1]) {
		cache_key_add(&key, facts, sizeof(facts));
		cache_key_add_text(&key, file->elf->path);
		cache_key_add_text(&key, build_id_text(&file->elf->build_id).hex);
	}
	return key;
}

static uint64_t place_of(const struct dwarf_file *file, const void *pointer, bool *is_sound)
{
	for (uint64_t i = 0; pointer && i < COUNT_OF(sections); i++) {
		uint64_t offset = (uintptr_t)pointer - (uintptr_t)file->sections[sections[i]].bytes;
		if (offset < file->sections[sections[i]].size)
			return (i + 1) << SECTION_SHIFT | offset;
	}
	*is_sound &= !pointer;
	return 0;
}

static const void *pointer_to(const struct dwarf_file *file, uint64_t place, uint64_t size, bool *is_sound)
{
	uint64_t index = (place >> SECTION_SHIFT) - 1;
	struct cursor cursor =
		cursor_of(index < COUNT_OF(sections) ? file->sections[sections[index]] : (struct span){0});
	cursor_seek(&cursor, place & ~(UINT64_MAX << SECTION_SHIFT));
	const void *pointer = cursor_take(&cursor, size);
	*is_sound &= !place || pointer;
	return place ? pointer : NULL;
}

/* Both lists are in the order of the units, so `unit` only rises. */
static bool add_entry(const struct unit_index *index, struct catalogued_variable thing, size_t *unit,
                      entry_vec *entries)
{
	while (*unit < index->in_order.count && &index->in_order.items[*unit]->unit != thing.die.unit)
		++*unit;
	bool is_sound = *unit < index->in_order.count;
	VEC_PUSH(entries,
	         (struct kept_entry){*unit, place_of(index->main, thing.die.start, &is_sound),
	                             place_of(index->main, thing.name, &is_sound),
	                             place_of(index->main, thing.location.bytes, &is_sound), thing.location.size});
	return is_sound;
}

void catalogue_keep(const struct debuginfo *debuginfo, const cache_key *key, const struct catalogue *catalogue)
{
	AUTO_VEC entry_vec entries = {0};
	size_t unit = 0;
	VEC_EACH (record, &catalogue->records)
		if (!add_entry(debuginfo->units, (struct catalogued_variable){record->die, .name = record->name}, &unit,
		               &entries))
			return;
	unit = 0;
	VEC_EACH (variable, &catalogue->variables)
		if (!add_entry(debuginfo->units, *variable, &unit, &entries))
			return;
	if (entries.count)
		cache_write(&debuginfo->host.cache, kind, key,
		            (struct span){(const uint8_t *)entries.items, entries.count * sizeof(*entries.items)},
		            NULL);
}

bool catalogue_find_kept(const struct debuginfo *debuginfo, const cache_key *key, struct catalogue *catalogue)
{
	const struct unit_index *index = debuginfo->units;
	AUTO_UNMAP struct span contents = {0};
	bool is_sound = cache_read(&debuginfo->host.cache, kind, key, &contents);
	const struct kept_entry *entries = (const void *)contents.bytes;
	for (size_t i = 0; is_sound && i < contents.size / sizeof(*entries); i++) {
		const struct kept_entry *entry = &entries[i];
		is_sound = entry->unit < index->in_order.count && entry->die;
		struct catalogued_variable thing = {
			{is_sound ? &index->in_order.items[entry->unit]->unit : NULL,
		         pointer_to(index->main, entry->die, 1, &is_sound)},
			{pointer_to(index->main, entry->location, entry->location_size, &is_sound),
		         entry->location_size},
			pointer_to(index->main, entry->name, 1, &is_sound)};
		if (thing.location.bytes)
			VEC_PUSH(&catalogue->variables, thing);
		else
			VEC_PUSH(&catalogue->records, (struct catalogued_record){thing.die, thing.name});
	}
	if (!is_sound)
		catalogue_free(catalogue);
	return is_sound;
}
