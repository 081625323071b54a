#include "query/hot_owners.h"

/* A profile keeps one copy of each text, so a pointer will do as a key. */
static void add_owner(struct table *owners, const struct profile *profile, const struct tally *tally)
{
	const char *name = profile->sites.items[tally->site].owner;
	if (name)
		counts_add(&((struct hot_owner *)table_add(owners, (const void *)&name, NULL))->counts, tally->counts);
}

static int hottest_first(const void *left, const void *right)
{
	const struct hot_owner *a = left, *b = right;
	return counts_compare_falling(a->counts, b->counts) ?: strcmp(a->name, b->name);
}

static hot_owner_list sorted(const struct table *owners)
{
	hot_owner_list list = {0};
	for (size_t i = 0; i < owners->count; i++)
		VEC_PUSH(&list, *(const struct hot_owner *)table_at(owners, i));
	VEC_SORT(&list, hottest_first);
	return list;
}

hot_owner_list hot_owners(const struct profile *profile, struct tally_list tallies)
{
	AUTO_TABLE struct table owners = TABLE_OF(struct hot_owner, name);
	VEC_EACH (tally, &tallies)
		add_owner(&owners, profile, *tally);
	return sorted(&owners);
}

hot_owner_list hot_owners_of_slice(const struct slice *slice)
{
	AUTO_TABLE struct table owners = TABLE_OF(struct hot_owner, name);
	VEC_EACH (tally, &slice->tallies)
		add_owner(&owners, slice->profile, tally);
	return sorted(&owners);
}
