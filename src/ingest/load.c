#include "ingest/load.h"

#include "base/files_seen.h"
#include "base/hash.h"
#include "base/input_file.h"
#include "base/own_files.h"
#include "base/same_file.h"
#include "ingest/freeze/freeze.h"
#include "ingest/head_start.h"
#include "ingest/kept.h"
#include "ingest/kept_answers.h"
#include "ingest/site_index.h"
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

static bool compacts_early(const struct profile *profile, const struct load_options *options)
{
	return filter_is_empty(&options->ingest.filter) && profile_should_compact(profile, options->compaction);
}

static struct error *check_compact(const char *path, const struct load_options *options)
{
	struct profile_wants wants = wants_implied(options->ingest.wants);
	if (!filter_is_empty(&options->ingest.filter) || wants.quanta)
		return error_cure(
			error_new("%s: is compact, and has no times, CPUs, or ids of processes and threads", path),
			"name the recordings, or save them with --no-compact");
	if (options->compaction == COMPACT_NEVER && (wants.threads || wants.cpus || wants.hosts))
		notices_add(
			options->ingest.notices, NOTICE_WARNING,
			"%s: is compact, so this knows nothing of its hosts, threads, CPUs, times or data addresses",
			path);
	return NULL;
}

static struct error *check_saved_inputs(const struct profile *profile, size_t first, const char *path,
                                        const struct load_options *load)
{
	const struct ingest_options *options = &load->ingest;
	bool needs_charged = wants_implied(options->wants).instructions;
	for (size_t i = first; i < profile->inputs.count; i++) {
		const struct profile_input *input = &profile->inputs.items[i];
		uint64_t sample_types = 0;
		VEC_EACH (event, &input->events)
			sample_types |= profile->recorded_events.items[*event].sample_type;
		TRY(input->is_compact && i == first ? check_compact(path, load) : NULL);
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

static struct error *merge_rows(struct profile *profile, const struct load_options *options, const bool *is_saved)
{
	if (compacts_early(profile, options))
		profile_compact(profile);
	return blame(options, is_saved, profile_finish(profile));
}

/* As where a folder holds both recordings and the profile that was saved from them. */
static void mention_repeats(struct table *seen, const struct profile *profile, const char *path, size_t first,
                            struct notices *notices)
{
	const char *repeated = NULL;
	size_t known = seen->count;
	for (size_t i = first; i < profile->inputs.count; i++) {
		const struct profile_input *input = &profile->inputs.items[i];
		uint64_t key = hash_mix(hash_mix(hash_string(basename(input->path)), (uintptr_t)input->host_name),
		                        hash_mix(input->first_time, input->last_time));
		if (table_index(seen, table_add(seen, &key, NULL)) < known && input->first_time)
			repeated = input->path;
	}
	if (repeated)
		notices_add(notices, NOTICE_WARNING, "%s: holds %s, as another input does, so that counts twice", path,
		            repeated);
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
	AUTO_TABLE struct table seen = {sizeof(uint64_t), sizeof(uint64_t)};
	mention_repeats(&seen, profile, NULL, 0, NULL);
	for (size_t i = 0; i < options->input_count; i++) {
		if (!is_saved[i])
			continue;
		size_t first_input = profile->inputs.count;
		struct error *cause = read_saved(profile, options->inputs[i], order_of(options, i));
		TRY(options->replaced && is_same_file(options->replaced, options->inputs[i])
		            ? cause
		            : input_skip(skips, cause));
		TRY(check_saved_inputs(profile, first_input, options->inputs[i], options));
		mention_repeats(&seen, profile, options->inputs[i], first_input, options->ingest.notices);
		if (bulk_of(profile) > 2 * merged_rows + LEAST_ROWS_TO_MERGE) {
			TRY(merge_rows(profile, options, is_saved));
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
	if (options->head_start)
		head_start_hand_over(options->head_start, ingest);
	for (size_t i = 0; i < options->input_count; i++)
		if (!is_saved[i])
			TRY(ingest_open(ingest, options->inputs[i], order_of(options, i), skips));
	if (!ingest->inputs.count)
		return NULL;
	if (compacts_early(ingest->described, options))
		ingest_drop_detail(ingest);
	ingest->index->kept = live || options->head_start ? NULL : kept_answers_new(ingest, options);
	TRY(ingest_count(ingest));
	ingest_freeze(ingest, profile);
	kept_answers_write(ingest->index->kept);
	if (live) {
		*live = ingest;
		ingest = NULL;
	}
	return NULL;
}

static struct error *load_afresh(const struct load_options *options, struct profile **result, struct ingest **live)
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
	TRY(merge_rows(profile, options, is_saved));
	*result = profile;
	profile = NULL;
	return NULL;
}

static const char kept_kind[] = "profile";

struct error *profile_load(const struct load_options *options, struct profile **result, struct ingest **live)
{
	const struct cache *cache = &options->ingest.search->cache;
	if (cache->folder)
		files_seen_start();
	AUTO_VEC cache_key key = live ? (cache_key){0} : kept_key_of_load(options);
	if (!key.count)
		return load_afresh(options, result, live);
	*result = kept_read(cache, kept_kind, &key);
	if (*result) {
		profile_repeat_remarks(*result, options->ingest.notices);
		return NULL;
	}
	struct load_options listening = *options;
	listening.ingest.notices = notices_new();
	struct error *error = load_afresh(&listening, result, NULL);
	/* What is no remark would not be heard again. */
	if (!error && notices_count(listening.ingest.notices) == (*result)->remarks.count)
		kept_write(cache, kept_kind, &key, *result, NULL, NULL);
	notices_drain(listening.ingest.notices, notices_take, options->ingest.notices);
	notices_free(listening.ingest.notices);
	return error;
}
