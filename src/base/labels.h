/* The labels of a recording, as one text: a line "KEY=VALUE\n" for each, by key. NULL has none. */
#pragma once
#include "base/arena.h"
#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

/* Far more than names of services, regions and versions need. It keeps them in one record of a recording. */
enum { LABELS_SIZE_LIMIT = 16384 };

/* Each is "KEY=VALUE". */
struct label_list {
	const char *const *items;
	size_t count;
};

/* Neither part ends with a NUL. */
struct label {
	const char *key, *value;
	int key_size, value_size;
};

/* Of the key that the text starts with: letters, digits and "_-./". */
size_t label_key_size(const char *text);
/* "KEY=VALUE", with a value of one line. */
bool label_is_valid(const char *text);
/* Of valid labels; of those with one key, the last stays. */
const char *labels_joined(struct label_list list, struct arena *arena);

/* Takes the first label of `*rest`. The text is untrusted: lines that are no labels are passed over. */
bool labels_next(const char **rest, struct label *label);
/* Its value is NULL where there is none. */
struct label labels_find(const char *labels, const char *key, size_t key_size);
/* Whether, for each key in `wanted`, they have one of its values. A missing label has the empty value. */
bool labels_match(const char *labels, struct label_list wanted);
/* For when --label has left no recording. */
struct error *no_labelled_input_error(void);
