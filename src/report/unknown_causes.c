#include "report/unknown_causes.h"

#include "query/histogram.h"
#include "query/unknowns.h"

static const double noted_percent = 5;

static struct unknown_cause cause_of(const struct unknown_share *share, struct arena *arena)
{
	struct unknown_cause cause = {.text = unknown_reason_text(share->reason),
	                              .cure = unknown_reason_cure(share->reason)};
	const struct binary *binary = share->binary;
	if (!binary)
		return cause;
	cause.text = binary->problem ? binary->problem : arena_format(arena, "%s: %s", binary->name, cause.text);
	cause.cure = binary->cure ? binary->cure : cause.cure;
	return cause;
}

struct unknown_causes unknown_causes_of(const struct slice *slice, double percent_limit, struct arena *arena)
{
	struct unknown_causes causes = {0};
	AUTO_VEC unknown_shares shares = slice_unknowns(slice);
	VEC_EACH (share, &shares) {
		double percent = counts_percent(share->counts, slice->total);
		if (percent < percent_limit || causes.count == COUNT_OF(causes.items))
			break;
		causes.items[causes.count] = cause_of(share, arena);
		causes.items[causes.count++].percent = percent;
	}
	return causes;
}

void note_unknown_causes(const struct selected *selected, struct notices *notices)
{
	/* Loading has said that there are no types for it, and no file would help. */
	if (!selected->profile->inputs.items[0].is_arch_supported)
		return;
	AUTO_ARENA struct arena arena = {0};
	VEC_EACH (slice, &selected->events) {
		struct unknown_causes causes = unknown_causes_of(slice, noted_percent, &arena);
		VEC_EACH (cause, &causes)
			if (cause->cure)
				notices_add(notices, NOTICE_NOTE, "%.0f%% of %s has no type: %s\n%s", cause->percent,
				            slice->event->name, cause->text, cause->cure);
	}
}
