#include "profile/fading.h"

#include "base/clock.h"
#include "profile/tables.h"

#include <math.h>
#include <sys/param.h>

/* The two have the same input, and the later one's remarks are the current ones. */
static void add_rows(struct profile *profile, const struct profile *earlier)
{
	size_t first_ids[PROFILE_TABLE_COUNT] = {0};
	for (enum profile_table table = 0; table < PROFILE_TABLE_COUNT; table++) {
		if (table == TABLE_INPUTS || table == TABLE_REMARKS)
			continue;
		first_ids[table] = table_rows(profile, table)->count;
		for (size_t index = 0; index < table_rows(earlier, table)->count; index++) {
			uint32_t added = profile_add(profile, table, table_row(earlier, table, index));
			EACH_COLUMN (column, &table_shapes[table]) {
				struct id_list ids = column_ids(column, table_row(profile, table, added));
				VEC_EACH (id, &ids)
					*(uint32_t *)id += *id == NO_ID ? 0 : (uint32_t)first_ids[column->target];
			}
		}
	}
}

static void count_anew(struct profile *profile, uint64_t now, struct fading fading)
{
	size_t kept = 0;
	VEC_EACH (tally, &profile->tallies)
		tally->counts = (struct sample_counts){0};
	profile->inputs.items->first_time = profile->inputs.items->last_time = now;
	VEC_EACH (sample, &profile->log) {
		double age = seconds_of(now - MIN(sample->time, now));
		if (age > fading.lifetime)
			continue;
		uint64_t period = (uint64_t)ceil((double)sample->period * exp2(-age / fading.half_life));
		counts_add(&profile->tallies.items[sample->tally].counts,
		           (struct sample_counts){1, period, sample->weight});
		profile->inputs.items->first_time = MIN(profile->inputs.items->first_time, sample->time);
		profile->log.items[kept++] = *sample;
	}
	profile->log.count = kept;
}

void profile_add_faded(struct profile *profile, const struct profile *earlier, struct fading fading)
{
	/* The samples' clock is not ours, and an idle program has none that would tell the time. */
	uint64_t now = profile->inputs.items->last_time;
	if (earlier && !profile->log.count)
		now = earlier->inputs.items->last_time + (uint64_t)(fading.elapsed * 1e9);
	if (earlier)
		add_rows(profile, earlier);
	count_anew(profile, now, fading);
	profile_drop_empty_tallies(profile);
}
