/* What a recording holds, in the shapes of `perf report --stats` and `--header`. */
#pragma once
#include "perfdata/recording.h"
#include "profile/profile.h"
#include "report/data/csv.h"
#include "report/data/json.h"

void recording_write_header(FILE *out, const struct profile *profile, const struct profile_input *input);
/* The same, without loading a profile. */
void recording_write_own_header(FILE *out, struct recording *recording);

/* `samples` holds the count of each of the recording's events. */
void recording_write_stats(FILE *out, const struct recording *recording, const uint64_t *samples);
void recording_add_stats_json(struct json_object *inputs, const struct recording *recording, const uint64_t *samples);
void recording_write_stats_csv_header(FILE *out);
void recording_write_stats_csv(FILE *out, const struct recording *recording, const uint64_t *samples);
