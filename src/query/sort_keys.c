#include "query/sort_keys.h"

struct sort_keys sort_keys_of(const char *names)
{
	struct sort_keys keys = {0};
	AUTO_FREE char *copy = string_copy(names);
	for (char *rest = copy; rest;)
		sort_keys_add(&keys, dimension_named(strsep(&rest, ",")));
	return keys;
}

void sort_keys_add(struct sort_keys *keys, const struct dimension *dimension)
{
	for (size_t i = 0; i < keys->count; i++)
		if (strcmp(keys->items[i]->name, dimension->name) == 0)
			return;
	keys->items[keys->count++] = dimension;
}

bool sort_keys_rest_on(const struct sort_keys *keys, enum dimension_basis basis)
{
	for (size_t i = 0; i < keys->count; i++)
		if (keys->items[i]->basis == basis)
			return true;
	return false;
}

struct profile_wants sort_keys_wants(const struct sort_keys *keys)
{
	struct profile_wants wants = {0};
	for (size_t i = 0; i < keys->count; i++)
		wants = wants_joined(wants, keys->items[i]->wants);
	return wants;
}
