#include "profile/compact.h"

bool profile_should_compact(const struct profile *profile, enum compaction compaction)
{
	bool has_many = profile->inputs.count > DETAILED_RECORDING_LIMIT;
	VEC_EACH (input, &profile->inputs)
		has_many |= input->is_compact;
	return compaction == COMPACT_ALWAYS || (compaction == COMPACT_IF_MANY && has_many);
}

void profile_compact(struct profile *profile)
{
	VEC_EACH (input, &profile->inputs) {
		input->is_compact = true;
		input->log_thinning = 0;
	}
	VEC_EACH (thread, &profile->threads) {
		/* The id of a thread without a name is in its place. */
		const char *comm = thread_has_name(thread) ? thread->comm : intern_string(&profile->texts, ":-1");
		*thread = (struct profile_thread){NO_ID, NO_TASK, NO_TASK, comm, .labels = thread->labels};
	}
	VEC_EACH (tally, &profile->tallies)
		tally->cpu = NO_CPU;
	VEC_FREE(&profile->log);
	profile->log_thinning = 0;
}
