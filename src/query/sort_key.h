/* What a report can group samples by, and how perf spells each value. */
#pragma once
#include "profile/place.h"

enum sort_key {
	SORT_COMM,
	SORT_PID,
	SORT_CPU,
	SORT_DSO,
	SORT_SYMBOL,
	SORT_SYMBOL_OFFSET,
	SORT_SOURCE_LINE,
	SORT_SOURCE_FILE,
	SORT_TYPE,
	SORT_TYPE_OFFSET,
	SORT_TYPE_CACHE_LINE,
	SORT_MEMORY,
	SORT_KEY_COUNT,
};

/* Each key at most once. */
struct sort_keys {
	enum sort_key items[SORT_KEY_COUNT];
	size_t count;
};

/* As -s takes them, by `enum sort_key`; NULL-terminated. */
extern const char *const sort_key_names[];
const char *sort_key_title(enum sort_key key);

static inline bool sort_key_is_code(enum sort_key key)
{
	return key >= SORT_DSO && key <= SORT_SOURCE_FILE;
}

static inline bool sort_key_is_type(enum sort_key key)
{
	return key >= SORT_TYPE && key <= SORT_TYPE_CACHE_LINE;
}

bool sort_keys_have(const struct sort_keys *keys, enum sort_key key);
/* Whether a caller's row can differ from that of the samples. */
bool sort_keys_name_code(const struct sort_keys *keys);
/* The least that a profile must tell apart. */
struct profile_wants sort_keys_wants(const struct sort_keys *keys);

/* Equal for places that have one value under the key. */
struct sort_identity {
	uint64_t words[3];
};

struct sort_identity sort_key_identity(enum sort_key key, const struct profile *profile, const struct place *place);
/* Untrusted text. */
const char *sort_key_label(enum sort_key key, const struct profile *profile, const struct place *place,
                           struct arena *arena);
/* As under the key typeoff: "struct node +0x8 (key)". */
const char *attribution_field_label(const struct attribution *attribution, struct arena *arena);
