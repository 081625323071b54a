#include "ingest/load.h"

#include "base/input_file.h"
#include "base/own_files.h"
#include "base/same_file.h"
#include "ingest/freeze.h"
#include "profile/saved.h"

static uint32_t order_of(const struct load_options *options, size_t input)
{
	return options->ignores_order ? 0 : (uint32_t)input;
}

static struct error *read_saved(struct profile *profile, const char *path, uint32_t order)
{
	AUTO_UNMAP struct span contents = {0};
	TRY(input_map(path, &contents));
	return profile_read(profile, path, contents, order);
}

static struct error *check_saved_inputs(const struct profile *profile, size_t first, const char *path,
                                        const struct ingest_options *options)
{
	bool needs_charged = wants_implied(options->wants).instructions;
	for (size_t i = first; i < profile->inputs.count; i++) {
		const struct profile_input *input = &profile->inputs.items[i];
		uint64_t sample_types = 0;
		VEC_EACH (event, &input->events)
			sample_types |= profile->recorded_events.items[*event].sample_type;
		TRY(filter_check_recording(&options->filter, path, sample_types));
		if (needs_charged && options->keep_skid && !input->keeps_skid)
			return error_cure(
				error_new("%s: was saved with skid undone, so --keep-skid cannot apply", path),
				"name the recording, or save it with --keep-skid");
		if (needs_charged && input->keeps_skid != profile->inputs.items->keeps_skid)
			return error_cure(error_new("%s: only some of the inputs were saved with --keep-skid", path),
			                  "give --keep-skid for all of them, or for none");
	}
	return NULL;
}

/* Finishing checks the rows of many files at once. */
static struct error *blame(const struct load_options *options, const bool *is_saved, struct error *cause)
{
	for (size_t i = 0; cause && i < options->input_count; i++) {
		AUTO_PROFILE struct profile *alone = profile_new();
		struct error *own = is_saved[i] ? read_saved(alone, options->inputs[i], 0) : NULL;
		own = own ? own : saved_profile_damage(options->inputs[i], profile_finish(alone));
		if (own) {
			error_free(cause);
			return own;
		}
	}
	return cause;
}

static size_t bulk_of(const struct profile *profile)
{
	return profile->sites.count + profile->tallies.count + profile->accesses.count + profile->log.count;
}

static struct error *add_saved(struct profile *profile, const struct load_options *options, const bool *is_saved,
                               struct input_skips *skips)
{
	/* Merging now and then keeps what many files have in common from piling up. */
	enum { LEAST_ROWS_TO_MERGE = 1 << 17 };
	size_t merged_rows = 0;
	for (size_t i = 0; i < options->input_count; i++) {
		if (!is_saved[i])
			continue;
		size_t first_input = profile->inputs.count;
		struct error *cause = read_saved(profile, options->inputs[i], order_of(options, i));
		TRY(options->replaced && is_same_file(options->replaced, options->inputs[i])
		            ? cause
		            : input_skip(skips, cause));
		TRY(check_saved_inputs(profile, first_input, options->inputs[i], &options->ingest));
		if (bulk_of(profile) > 2 * merged_rows + LEAST_ROWS_TO_MERGE) {
			TRY(blame(options, is_saved, profile_finish(profile)));
			merged_rows = bulk_of(profile);
		}
	}
	return NULL;
}

static struct error *add_recordings(struct profile *profile, const struct load_options *options, const bool *is_saved,
                                    struct input_skips *skips, struct ingest **live)
{
	struct ingest_options asked = options->ingest;
	/* Shares are of all tasks, so their samples are counted too. Times must be kept if others' are to be chosen. */
	asked.filter.pids = asked.filter.tids = (struct task_ids){0};
	for (size_t i = 0; i < options->input_count; i++)
		asked.wants.times |= is_saved[i] && asked.filter.times.count;
	AUTO_INGEST struct ingest *ingest = ingest_new(&asked);
	for (size_t i = 0; i < options->input_count; i++)
		if (!is_saved[i])
			TRY(ingest_open(ingest, options->inputs[i], order_of(options, i), skips));
	if (!ingest->inputs.count)
		return NULL;
	TRY(ingest_count(ingest));
	ingest_freeze(ingest, profile);
	if (live) {
		*live = ingest;
		ingest = NULL;
	}
	return NULL;
}

struct error *profile_load(const struct load_options *options, struct profile **result, struct ingest **live)
{
	AUTO_FREE bool *is_saved = memory_zeroed(options->input_count, sizeof(*is_saved));
	for (size_t i = 0; i < options->input_count; i++) {
		const char *path = options->inputs[i];
		is_saved[i] = strcmp(path, "-") != 0 && file_kind_of(path) == FILE_SAVED_PROFILE;
		if (is_saved[i] && (live || wants_implied(options->ingest.wants).disassembly))
			return error_cure(error_new("%s: is a saved profile, which holds no code, and this view shows "
			                            "instructions",
			                            path),
			                  "name the recording, on a machine that has its binaries");
	}
	AUTO_PROFILE struct profile *profile = profile_new();
	struct input_skips skips = {options->input_count, notices_new()};
	struct error *error = add_recordings(profile, options, is_saved, &skips, live)
	                              ?: add_saved(profile, options, is_saved, &skips);
	profile_keep_notices(profile, skips.notices);
	notices_free(skips.notices);
	profile_repeat_remarks(profile, options->ingest.notices);
	TRY(error);
	TRY(blame(options, is_saved, profile_finish(profile)));
	*result = profile;
	profile = NULL;
	return NULL;
}
