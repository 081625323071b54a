#include "query/unknowns.h"

#include "base/table.h"

struct share_key {
	const struct binary *binary;
	uint64_t reason;
};

static int compare_largest_first(const void *left, const void *right)
{
	const struct unknown_share *a = left, *b = right;
	return COMPARE(b->counts.period, a->counts.period) ?: COMPARE(a->reason, b->reason) ?:
	       strcmp(a->binary ? a->binary->path : "", b->binary ? b->binary->path : "");
}

unknown_shares slice_unknowns(const struct slice *slice)
{
	AUTO_TABLE struct table keys = {sizeof(struct share_key), sizeof(struct share_key)};
	unknown_shares shares = {0};
	VEC_EACH (tally, &slice->tallies) {
		struct place place = place_of_tally(slice->selected, tally);
		if (place_attribution(&place)->kind != ATTRIBUTION_UNKNOWN)
			continue;
		enum unknown_reason reason = place_attribution(&place)->reason;
		struct share_key key = {reason_lies_with_binary(reason) ? place_binary(&place) : NULL, reason};
		size_t index = table_index(&keys, table_add(&keys, &key, NULL));
		if (index == shares.count)
			VEC_PUSH(&shares, (struct unknown_share){reason, key.binary});
		counts_add(&shares.items[index].counts, tally->counts);
	}
	VEC_SORT(&shares, compare_largest_first);
	return shares;
}
