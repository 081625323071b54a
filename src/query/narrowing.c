#include "query/narrowing.h"

#include "profile/tables.h"

static void keep_samples(struct profile *profile, const struct selected *selected)
{
	AUTO_VEC logged_list log = selected_log(selected);
	bool counts_anew = selection_reads_times(&selected->selection);
	for (size_t i = 0; counts_anew && i < profile->tallies.count; i++)
		profile->tallies.items[i].counts = (struct sample_counts){0};
	for (size_t i = 0; counts_anew && i < log.count; i++)
		counts_add(&profile->tallies.items[log.items[i]->tally].counts, logged_counts(profile, log.items[i]));
	for (size_t i = 0; i < profile->tallies.count; i++)
		profile->tallies.items[i].counts.samples *= selected->passes[i];
	profile->log.count = log.count;
	for (size_t i = 0; i < log.count; i++)
		profile->log.items[i] = *log.items[i];
	profile_drop_empty_tallies(profile);
}

static void keep_outlines_with_samples(struct profile *profile)
{
	AUTO_FREE bool *has_samples = memory_zeroed(profile->functions.count, sizeof(*has_samples));
	VEC_EACH (tally, &profile->tallies) {
		uint32_t function = profile->locations.items[profile->sites.items[tally->site].sampled].function;
		if (function != NO_ID)
			has_samples[profile_whole_function(profile, function)] = true;
	}
	AUTO_FREE uint32_t *new_id = memory_zeroed(profile->blocks.count, sizeof(*new_id));
	size_t kept = 0;
	for (size_t i = 0; i < profile->blocks.count; i++) {
		new_id[i] = has_samples[profile->blocks.items[i].function] ? (uint32_t)kept : NO_ID;
		if (new_id[i] != NO_ID)
			profile->blocks.items[kept++] = profile->blocks.items[i];
	}
	profile->blocks.count = kept;
	kept = 0;
	VEC_EACH (access, &profile->accesses) {
		access->block = new_id[access->block];
		if (access->block != NO_ID && (access->callee == NO_ID || has_samples[access->callee]))
			profile->accesses.items[kept++] = *access;
	}
	profile->accesses.count = kept;
}

void profile_keep_selected(struct profile *profile, const struct selected *selected)
{
	keep_samples(profile, selected);
	keep_outlines_with_samples(profile);
}
