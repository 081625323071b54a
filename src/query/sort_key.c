#include "query/sort_key.h"

#include "base/hash.h"
#include "perfdata/data_source.h"

#include <inttypes.h>

const char *const sort_key_names[] = {
	[SORT_COMM] = "comm",
	[SORT_PID] = "pid",
	[SORT_CPU] = "cpu",
	[SORT_DSO] = "dso",
	[SORT_SYMBOL] = "sym",
	[SORT_SYMBOL_OFFSET] = "symoff",
	[SORT_SOURCE_LINE] = "srcline",
	[SORT_SOURCE_FILE] = "srcfile",
	[SORT_TYPE] = "type",
	[SORT_TYPE_OFFSET] = "typeoff",
	[SORT_TYPE_CACHE_LINE] = "typecln",
	[SORT_MEMORY] = "mem",
	[SORT_KEY_COUNT] = NULL,
};

const char *sort_key_title(enum sort_key key)
{
	static const char *const titles[] = {
		[SORT_COMM] = "Command",
		[SORT_PID] = "    Pid:Command",
		[SORT_CPU] = "CPU",
		[SORT_DSO] = "Shared Object",
		[SORT_SYMBOL] = "Symbol",
		[SORT_SYMBOL_OFFSET] = "Symbol Offset",
		[SORT_SOURCE_LINE] = "Source:Line",
		[SORT_SOURCE_FILE] = "Source File",
		[SORT_TYPE] = "Data Type",
		[SORT_TYPE_OFFSET] = "Data Type Offset",
		[SORT_TYPE_CACHE_LINE] = "Data Type Cacheline",
		[SORT_MEMORY] = "Memory access",
	};
	return titles[key];
}

bool sort_keys_have(const struct sort_keys *keys, enum sort_key key)
{
	VEC_EACH (each, keys)
		if (*each == key)
			return true;
	return false;
}

bool sort_keys_name_code(const struct sort_keys *keys)
{
	VEC_EACH (key, keys)
		if (sort_key_is_code(*key))
			return true;
	return false;
}

struct profile_wants sort_keys_wants(const struct sort_keys *keys)
{
	struct profile_wants wants = {0};
	VEC_EACH (key, keys) {
		wants.types |= sort_key_is_type(*key);
		wants.instructions |= *key >= SORT_SYMBOL_OFFSET && *key <= SORT_SOURCE_FILE;
		wants.threads |= *key == SORT_COMM || *key == SORT_PID;
		wants.cpus |= *key == SORT_CPU;
		wants.data_sources |= *key == SORT_MEMORY;
	}
	return wants;
}

static uint64_t hash_or_zero(const char *text)
{
	return text ? hash_string(text) : 0;
}

static struct sort_identity code_identity(enum sort_key key, const struct place *place)
{
	uintptr_t image = (uintptr_t)place->image;
	if (key == SORT_DSO)
		return (struct sort_identity){{image}};
	if (key == SORT_SYMBOL && place->inlined_name)
		return (struct sort_identity){{image, 0, hash_string(place->inlined_name)}};
	if (key == SORT_SYMBOL && place->symbol)
		return (struct sort_identity){{image, (uintptr_t)place->symbol, 1}};
	if (key == SORT_SOURCE_LINE || key == SORT_SOURCE_FILE) {
		struct source_line line = place_source_line(place);
		if (line.file || key == SORT_SOURCE_FILE)
			return (struct sort_identity){
				{hash_or_zero(line.file), key == SORT_SOURCE_LINE ? line.line : 0}};
	}
	return (struct sort_identity){{image, place->address.value, hash_or_zero(place->inlined_name)}};
}

static struct sort_identity type_column_identity(enum sort_key key, const struct profile *profile,
                                                 const struct attribution *attribution)
{
	uint64_t type = attribution_type_key(attribution);
	if (key == SORT_TYPE)
		return (struct sort_identity){{type}};
	if (attribution->kind == ATTRIBUTION_NO_FIELD)
		return (struct sort_identity){{type, UINT64_MAX}};
	if (key == SORT_TYPE_CACHE_LINE)
		return (struct sort_identity){{type, attribution->offset / profile->cache_line_size}};
	return (struct sort_identity){{type, attribution->offset, hash_or_zero(attribution->field)}};
}

struct sort_identity sort_key_identity(enum sort_key key, const struct profile *profile, const struct place *place)
{
	const struct tally *tally = place->tally;
	if (sort_key_is_code(key))
		return code_identity(key, place);
	if (sort_key_is_type(key))
		return type_column_identity(key, profile, tally_attribution(profile, tally));
	if (key == SORT_CPU)
		return (struct sort_identity){{tally->cpu}};
	if (key == SORT_MEMORY)
		return (struct sort_identity){{hash_string(data_source_level(tally->data_source).text)}};
	const struct profile_thread *thread = &profile->threads.items[tally->thread];
	return (struct sort_identity){{hash_string(thread->comm), key == SORT_PID ? thread->tid : 0}};
}

static const char *code_label(enum sort_key key, const struct place *place, struct arena *arena)
{
	if (key == SORT_DSO)
		return place_image_name(place);
	const char *name = place_function_name(place), *inlined = place->inlined_name ? " (inlined)" : "";
	uint64_t address = place->address.value,
		 offset = place->symbol ? address - place->symbol->range.start.value : 0;
	char level = place->is_kernel ? 'k' : '.';
	if (key == SORT_SYMBOL && name)
		return arena_format(arena, "[%c] %s%s", level, name, inlined);
	if (key == SORT_SYMBOL_OFFSET && name)
		return arena_format(arena, "[%c] %s+0x%" PRIx64 "%s", level, name, offset, inlined);
	if (key == SORT_SYMBOL || key == SORT_SYMBOL_OFFSET)
		return arena_format(arena, "[%c] 0x%016" PRIx64, level, address);
	struct source_line line = place_source_line(place);
	if (key == SORT_SOURCE_FILE)
		return line.file ? basename(line.file) : "[unknown]";
	if (line.file)
		return arena_format(arena, "%s:%u", basename(line.file), line.line);
	return name ? arena_format(arena, "%s+%" PRIu64, name, offset)
	            : arena_format(arena, "%s[%" PRIx64 "]", place_image_name(place), address);
}

const char *attribution_field_label(const struct attribution *attribution, struct arena *arena)
{
	if (attribution->kind == ATTRIBUTION_NO_FIELD)
		return arena_format(arena, "%s +? (no field)", attribution->name);
	return arena_format(arena, "%s +%#" PRIx64 " (%s)", attribution->name, attribution->offset,
	                    attribution->field && *attribution->field ? attribution->field : "no field");
}

static const char *type_label(enum sort_key key, const struct profile *profile, const struct attribution *attribution,
                              struct arena *arena)
{
	if (key == SORT_TYPE)
		return attribution->name;
	if (key == SORT_TYPE_OFFSET)
		return attribution_field_label(attribution, arena);
	if (attribution->kind == ATTRIBUTION_NO_FIELD)
		return arena_format(arena, "%s: cache-line ?", attribution->name);
	return arena_format(arena, "%s: cache-line %" PRIu64, attribution->name,
	                    attribution->offset / profile->cache_line_size);
}

const char *sort_key_label(enum sort_key key, const struct profile *profile, const struct place *place,
                           struct arena *arena)
{
	const struct tally *tally = place->tally;
	if (sort_key_is_code(key))
		return code_label(key, place, arena);
	if (sort_key_is_type(key))
		return type_label(key, profile, tally_attribution(profile, tally), arena);
	if (key == SORT_CPU)
		return arena_format(arena, "%.3d", (int32_t)tally->cpu);
	if (key == SORT_MEMORY)
		return arena_string(arena, data_source_level(tally->data_source).text);
	const struct profile_thread *thread = &profile->threads.items[tally->thread];
	return key == SORT_PID ? arena_format(arena, "%7d:%s", (int32_t)thread->tid, thread->comm) : thread->comm;
}
