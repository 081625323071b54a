#include "query/unknowns.h"

#include "base/table.h"

struct share_key {
	struct image *image;
	uint64_t reason;
};

static int compare_largest_first(const void *left, const void *right)
{
	const struct unknown_share *a = left, *b = right;
	return COMPARE(b->counts.period, a->counts.period) ?: COMPARE(a->reason, b->reason) ?:
	       strcmp(a->image ? image_path(a->image) : "", b->image ? image_path(b->image) : "");
}

unknown_shares profile_unknowns(const struct profile *profile, uint32_t event)
{
	AUTO_TABLE struct table keys = {sizeof(struct share_key), sizeof(struct share_key)};
	unknown_shares shares = {0};
	VEC_EACH (tally, &profile->tallies) {
		const struct site *site = &profile->sites.items[tally->site];
		if (tally->event != event || site->attribution->kind != ATTRIBUTION_UNKNOWN)
			continue;
		enum unknown_reason reason = site->attribution->reason;
		bool lies_with_binary =
			reason == REASON_NO_BINARY || reason == REASON_NO_SYMBOL || reason == REASON_NO_DEBUG_INFO;
		struct share_key key = {lies_with_binary ? site->image : NULL, reason};
		size_t index = table_index(&keys, table_add(&keys, &key, NULL));
		if (index == shares.count)
			VEC_PUSH(&shares, (struct unknown_share){reason, key.image});
		counts_add(&shares.items[index].counts, tally->counts);
	}
	VEC_SORT(&shares, compare_largest_first);
	return shares;
}
