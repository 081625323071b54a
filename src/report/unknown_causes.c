#include "report/unknown_causes.h"

#include "query/histogram.h"
#include "query/unknowns.h"

static const double noted_percent = 5;

static struct unknown_cause cause_of(const struct unknown_share *share, struct arena *arena)
{
	struct unknown_cause cause = {.text = unknown_reason_text(share->reason),
	                              .cure = unknown_reason_cure(share->reason)};
	if (!share->image)
		return cause;
	const struct error *problem = image_binary_problem(share->image);
	problem = problem ? problem : image_debug_problem(share->image);
	cause.text = problem ? problem->message : arena_format(arena, "%s: %s", image_name(share->image), cause.text);
	cause.cure = problem && problem->cure ? problem->cure : cause.cure;
	return cause;
}

struct unknown_causes unknown_causes_of(const struct profile *profile, uint32_t event, double percent_limit,
                                        struct arena *arena)
{
	struct unknown_causes causes = {0};
	AUTO_VEC unknown_shares shares = profile_unknowns(profile, event);
	VEC_EACH (share, &shares) {
		double percent = counts_percent(share->counts, profile->events.items[event].total);
		if (percent < percent_limit || causes.count == COUNT_OF(causes.items))
			break;
		causes.items[causes.count] = cause_of(share, arena);
		causes.items[causes.count++].percent = percent;
	}
	return causes;
}

void note_unknown_causes(const struct profile *profile, struct notices *notices)
{
	/* Loading has said that there are no types for it, and no file would help. */
	if (profile->inputs.items[0].recording->arch == ARCH_OTHER)
		return;
	AUTO_ARENA struct arena arena = {0};
	for (uint32_t event = 0; event < profile->events.count; event++) {
		struct unknown_causes causes = unknown_causes_of(profile, event, noted_percent, &arena);
		VEC_EACH (cause, &causes)
			if (cause->cure)
				notices_add(notices, NOTICE_NOTE, "%.0f%% of %s has no type: %s\n%s", cause->percent,
				            profile->events.items[event].name, cause->text, cause->cure);
	}
}
