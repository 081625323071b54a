/* "label:KEY" is the one dimension that has an argument. */
#include "base/compare_text.h"
#include "base/hash.h"
#include "base/labels.h"
#include "query/dimensions.h"

#define PREFIX "label:"

const struct dimension *label_dimension(const char *name, struct arena *arena)
{
	if (!starts_with(name, PREFIX))
		return NULL;
	const char *kept = arena_string(arena, name), *key = kept + strlen(PREFIX);
	struct dimension made = {
		kept, NULL, key, BASIS_THREAD, .wants = {.labels = true}, .members = {kept}, .label_key = key};
	return *key && !key[label_key_size(key)] ? arena_copy(arena, &made, 1, sizeof(made)) : NULL;
}

static struct label label_at(const struct dimension *dimension, const struct place *place)
{
	return labels_find(place_thread(place)->labels, dimension->label_key, strlen(dimension->label_key));
}

/* NULL for none. As for a filter, an empty value is none. */
static const char *label_text(const struct dimension *dimension, const struct place *place, struct arena *arena)
{
	struct label label = label_at(dimension, place);
	return label.value_size ? arena_format(arena, "%.*s", label.value_size, label.value) : NULL;
}

struct dimension_value dimension_value_at(const struct dimension *dimension, const struct place *place)
{
	if (!dimension->label_key)
		return dimension->value(place);
	struct label label = label_at(dimension, place);
	size_t size = (size_t)label.value_size;
	return (struct dimension_value){{size ? hash_bytes(label.value, size) : 0, size}};
}

const char *dimension_text_at(const struct dimension *dimension, const struct place *place, struct arena *arena)
{
	return dimension->label_key ? label_text(dimension, place, arena) ?: "[none]" : dimension->text(place, arena);
}

void dimension_describe(const struct dimension *dimension, const struct place *place, struct arena *arena,
                        struct fact facts[FACT_LIMIT])
{
	if (dimension->label_key)
		facts[0] = (struct fact){FACT_TEXT, .text = label_text(dimension, place, arena)};
	else
		dimension->describe(place, arena, facts);
}
