#include "query/type_names.h"

#include "base/hash.h"
#include "types/short_name.h"

#include <inttypes.h>

/* Compilers and people put different spaces in "Slot<int, 70>". NULL unless `text` starts with `prefix`. */
static const char *after_prefix(const char *text, const char *prefix)
{
	for (; *(prefix += strspn(prefix, " ")); prefix++, text++) {
		text += strspn(text, " ");
		if (*text != *prefix)
			return NULL;
	}
	return text;
}

static bool spelling_matches(const char *full_name, const char *wanted)
{
	const char *arguments = full_name + strcspn(full_name, "<[");
	for (const char *start = full_name; start <= arguments; start++) {
		bool starts_word = start == full_name || strchr(" :./", start[-1]);
		const char *end = starts_word ? after_prefix(start, wanted) : NULL;
		if (end && (!*end || (end == arguments && end[1] != ']')))
			return true;
	}
	return false;
}

bool type_name_matches(const char *full_name, const char *wanted)
{
	if (spelling_matches(full_name, wanted))
		return true;
	/* It may have been copied from a view that shortens names. */
	AUTO_FREE char *shortened = strpbrk(wanted, "<[:") ? short_name(full_name, SIZE_MAX) : NULL;
	return shortened && spelling_matches(shortened, wanted);
}

const struct type *attribution_type_named(const struct attribution *attribution, const char *wanted)
{
	if (attribution_is_typed(attribution) && type_name_matches(attribution->name, wanted))
		return attribution->type;
	for (uint32_t i = 0; attribution_is_record(attribution) && i < attribution->step_count; i++) {
		const struct type *inner = attribution->steps[i].type;
		if (type_is_record(inner) && type_name_matches(type_name(inner), wanted))
			return inner;
	}
	return NULL;
}

bool attribution_has_name(const struct attribution *attribution, const char *wanted)
{
	return strcmp(attribution->name, wanted) == 0 || attribution_type_named(attribution, wanted);
}

const char *profile_type_name(const struct profile *profile, const char *wanted)
{
	VEC_EACH (site, &profile->sites)
		if (attribution_type_named(profile_answer(profile, site->answer), wanted))
			return wanted;
	VEC_EACH (alias, &profile->typedefs) {
		if (strcmp(alias->name, wanted) != 0)
			continue;
		VEC_EACH (row, &profile->type_rows)
			if (row->identity && row->qualified_name == alias->record && row->role == ROW_TYPE)
				return type_name(profile_type(profile, (uint32_t)(row - profile->type_rows.items)));
	}
	return wanted;
}

uint64_t attribution_type_key(const struct attribution *attribution)
{
	uint64_t scope = attribution->scope ? hash_string(attribution->scope) : 0;
	return hash_mix(hash_string(attribution->name),
	                attribution_is_record(attribution) ? type_identity(attribution->type) : scope);
}

const char *attribution_field_label(const struct attribution *attribution, struct arena *arena)
{
	if (attribution->kind == ATTRIBUTION_NO_FIELD)
		return arena_format(arena, "%s +? (%s)", attribution->name, attribution->field ?: "no field");
	return arena_format(arena, "%s +%#" PRIx64 " (%s)", attribution->name, attribution->offset,
	                    attribution->field && *attribution->field ? attribution->field : "no field");
}
