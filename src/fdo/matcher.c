#include "fdo/matcher.h"

#include "base/hash.h"
#include "fdo/binary_identity.h"

#include <math.h>

/* Some Intel CPUs repeat the latest branch. A loop that is longer than this has more branches than one. */
enum { SINGLE_BRANCH_LOOP_LIMIT = 4096 };
/* In the flags of a perf_branch_entry. */
enum { SPECULATION_SHIFT = 24, SPECULATION_MASK = 3, SPECULATED_WRONGLY = 1 };

/* So that a nanosecond can be shared among a burst's branches. */
enum { TIME_PARTS = 64 };

/* How often something was seen. Software bursts come at a varying rate, so they are weighed by the running time that
 * they stand for. Each sample also falls into one of two halves at random, whose difference shows what is chance. */
struct sightings {
	uint64_t count, time;
	uint64_t count_difference, time_difference; /* They wrap. */
};

/* A taken branch and where the next one was, so that one look-up counts both it and the range after it. */
struct step {
	struct {
		uint64_t from, to, next_from;
	} key;
	struct sightings seen;
};

struct address_count {
	uint64_t address;
	struct sightings seen;
};

/* One for each worker. */
struct tally {
	struct table steps, addresses, files;
	uint64_t samples, stacks, matched_addresses, matched_stacks, stacked_branches;
	uint64_t timed_branches, time;
	const struct image *last_image;
	struct recorded_file *last_file;
	char away_from_the_next_worker[64];
};

struct matcher {
	struct image *binary;
	const struct match_options *options;
	struct tally *tallies;
	unsigned tally_count;
};

struct matcher *matcher_new(struct image *binary, const struct match_options *options, unsigned worker_count)
{
	struct matcher *matcher = memory_zeroed(1, sizeof(*matcher));
	*matcher = (struct matcher){binary, options, memory_zeroed(worker_count, sizeof(struct tally)), worker_count};
	for (unsigned i = 0; i < worker_count; i++)
		matcher->tallies[i] = (struct tally){TABLE_OF(struct step, key),
		                                     TABLE_OF(struct address_count, address), RECORDED_FILES};
	return matcher;
}

void matcher_free(struct matcher *matcher)
{
	for (unsigned i = 0; i < matcher->tally_count; i++) {
		table_free(&matcher->tallies[i].steps);
		table_free(&matcher->tallies[i].addresses);
		table_free(&matcher->tallies[i].files);
	}
	free(matcher->tallies);
	free(matcher);
}

static struct recorded_file *file_of(const struct matcher *matcher, struct tally *tally, const struct mapping *mapping)
{
	if (mapping->image != tally->last_image) {
		bool added;
		tally->last_image = mapping->image;
		tally->last_file = table_add(&tally->files, (const void *)&mapping->image, &added);
		if (added)
			*tally->last_file =
				identify_file(matcher->binary, matcher->options, mapping->image, mapping->path);
	}
	return tally->last_file;
}

/* The link-time address, or ELSEWHERE. */
static uint64_t locate(const struct matcher *matcher, const struct located_sample *located, runtime_addr address)
{
	const struct mapping *mapping = located_find(located, address);
	const struct recorded_file *file =
		mapping ? file_of(matcher, &matcher->tallies[located->worker], mapping) : NULL;
	if (!file || !is_the_binary(file->likeness))
		return ELSEWHERE;
	file_offset offset = mapping_file_offset(mapping, address);
	offset.value += file->offset_shift;
	link_addr link = {file->symbol_address.value + offset.value};
	bool found = file->counts_from_symbol ? elf_segment_at(image_binary(matcher->binary), link) != NULL
	                                      : image_code_address(matcher->binary, offset, &link);
	return found ? link.value : ELSEWHERE;
}

/* A stack that has only some kinds of branch, or the calls in progress, shows no ranges. The stacks that perf inject
 * makes from a hardware trace name no kind, and have all. */
static bool is_filtered(const struct perf_event_attr *attr)
{
	const uint64_t some_kinds = PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_ANY_RETURN |
	                            PERF_SAMPLE_BRANCH_CALL | PERF_SAMPLE_BRANCH_IND_CALL |
	                            PERF_SAMPLE_BRANCH_IND_JUMP | PERF_SAMPLE_BRANCH_COND | PERF_SAMPLE_BRANCH_ABORT_TX;
	uint64_t kinds = attr->branch_sample_type;
	return (kinds & PERF_SAMPLE_BRANCH_CALL_STACK) || ((kinds & some_kinds) && !(kinds & PERF_SAMPLE_BRANCH_ANY));
}

static bool starts_with_repeat(struct branches branches)
{
	if (branches.count < 2)
		return false;
	struct branch latest = branch_at(branches, 0), before = branch_at(branches, 1);
	return latest.from.value == before.from.value && latest.to.value == before.to.value &&
	       latest.from.value - latest.to.value > SINGLE_BRANCH_LOOP_LIMIT;
}

static void add_sightings(struct sightings *sum, struct sightings more)
{
	sum->count += more.count;
	sum->time += more.time;
	sum->count_difference += more.count_difference;
	sum->time_difference += more.time_difference;
}

/* `time` is 0 for what simply counts once. */
static struct sightings sighting_in(const struct sample *sample, uint64_t time)
{
	uint64_t sign = hash_mix(sample->moment.time, sample->moment.position) >> 63 ? 1 : UINT64_MAX;
	return time ? (struct sightings){.time = time, .time_difference = sign * time}
	            : (struct sightings){.count = 1, .count_difference = sign};
}

/* Bursts without the mark have periods that say nothing of their branches. */
static uint64_t time_of_each_branch(const struct sample *sample)
{
	const struct perf_event_attr *attr = &sample->event->attr;
	bool is_burst = event_is_timer(attr) && (attr->branch_sample_type & PERF_SAMPLE_BRANCH_NO_CYCLES);
	return is_burst && sample->branches.count ? sample->period * TIME_PARTS / sample->branches.count : 0;
}

/* Returns whether any branch led into the binary. */
static bool count_branches(const struct matcher *matcher, const struct located_sample *located)
{
	struct branches branches = located->sample->branches;
	struct tally *tally = &matcher->tallies[located->worker];
	struct sightings sighting = sighting_in(located->sample, time_of_each_branch(located->sample));
	uint64_t next_from = ELSEWHERE;
	bool matched = false;
	for (size_t i = starts_with_repeat(branches); i < branches.count; i++) {
		struct branch branch = branch_at(branches, i);
		if ((branch.flags >> SPECULATION_SHIFT & SPECULATION_MASK) == SPECULATED_WRONGLY)
			continue;
		struct step step = {
			{locate(matcher, located, branch.from), locate(matcher, located, branch.to), next_from}};
		next_from = step.key.from;
		if (step.key.to == ELSEWHERE)
			continue;
		add_sightings(&((struct step *)table_add(&tally->steps, &step.key, NULL))->seen, sighting);
		matched = true;
	}
	tally->timed_branches += matched && sighting.time ? branches.count : 0;
	tally->time += matched ? sighting.time * branches.count : 0;
	return matched;
}

bool matcher_count(void *context, const struct located_sample *located)
{
	const struct matcher *matcher = context;
	struct tally *tally = &matcher->tallies[located->worker];
	tally->samples++;
	if (located->mapping)
		file_of(matcher, tally, located->mapping)->samples++;
	uint64_t address = locate(matcher, located, located->sample->ip);
	if (address != ELSEWHERE) {
		add_sightings(&((struct address_count *)table_add(&tally->addresses, &address, NULL))->seen,
		              sighting_in(located->sample, 0));
		tally->matched_addresses++;
	}
	const struct perf_event_attr *attr = &located->sample->event->attr;
	if (matcher->options->ignore_branches || !(attr->sample_type & PERF_SAMPLE_BRANCH_STACK) || is_filtered(attr))
		return true;
	tally->stacks++;
	if (count_branches(matcher, located)) {
		tally->matched_stacks++;
		tally->stacked_branches += located->sample->branches.count;
	}
	return true;
}

static struct tally sum_of_samples(const struct matcher *matcher)
{
	struct tally sum = {0};
	for (unsigned i = 0; i < matcher->tally_count; i++) {
		sum.samples += matcher->tallies[i].samples;
		sum.stacks += matcher->tallies[i].stacks;
		sum.matched_addresses += matcher->tallies[i].matched_addresses;
		sum.matched_stacks += matcher->tallies[i].matched_stacks;
		sum.timed_branches += matcher->tallies[i].timed_branches;
		sum.time += matcher->tallies[i].time;
	}
	return sum;
}

struct error *walk_branches(const char *path, struct label_list labels, bool *was_chosen, struct image_set *images,
                            const struct workers *workers, struct notices *notices, located_visitor *visit,
                            void *context)
{
	AUTO_RECORDING struct recording *recording = NULL;
	TRY(recording_open(path, workers, notices, &recording));
	if (!labels_match(recording->labels, labels))
		return NULL;
	*was_chosen = true;
	struct machine *machine = machine_new(recording, images);
	machine_walk(machine, workers, "Counting branches", visit, context);
	machine_free(machine);
	VEC_EACH (event, &recording->events)
		if (is_filtered(&event->attr))
			notices_add(notices, NOTICE_WARNING,
			            "%s: the branch stacks of %s are filtered, and cannot be used: record with -b",
			            path, event->name);
	return NULL;
}

/* What one recording added. */
enum yield { WAS_SKIPPED, YIELDS_NOTHING, YIELDS_ADDRESSES, YIELDS_BRANCHES };

static struct error *count_recording(struct matcher *matcher, const char *path, struct image_set *images,
                                     const struct workers *workers, struct notices *notices, enum yield *yield)
{
	struct tally before = sum_of_samples(matcher);
	bool was_chosen = false;
	TRY(walk_branches(path, matcher->options->labels, &was_chosen, images, workers, notices, matcher_count,
	                  matcher));
	if (!was_chosen)
		return NULL;
	struct tally after = sum_of_samples(matcher);
	*yield = after.matched_stacks > before.matched_stacks         ? YIELDS_BRANCHES
	         : after.matched_addresses > before.matched_addresses ? YIELDS_ADDRESSES
	                                                              : YIELDS_NOTHING;
	return NULL;
}

static int by_addresses(const void *left, const void *right)
{
	const struct address_pair *a = left, *b = right;
	return a->from.value != b->from.value ? COMPARE(a->from.value, b->from.value)
	                                      : COMPARE(a->to.value, b->to.value);
}

static void merge_equal_pairs(address_pairs *pairs)
{
	VEC_SORT(pairs, by_addresses);
	size_t kept = 0;
	VEC_EACH (pair, pairs)
		if (kept && by_addresses(&pairs->items[kept - 1], pair) == 0)
			pairs->items[kept - 1].count += pair->count;
		else
			pairs->items[kept++] = *pair;
	pairs->count = kept;
}

/* Turns sightings into counts. All the bursts together count as many as their branches are. */
struct scale {
	double count_per_time;
	double total, total_difference;
};

static uint64_t weigh(struct scale *scale, struct sightings seen)
{
	double timed = (double)seen.time * scale->count_per_time;
	scale->total += (double)seen.count + timed;
	scale->total_difference += fabs((double)(int64_t)seen.count_difference +
	                                (double)(int64_t)seen.time_difference * scale->count_per_time);
	return seen.count + (seen.time ? (uint64_t)llround(fmax(timed, 1)) : 0);
}

/* Adds all to the first tally's, as rounding must not depend on which worker saw what. */
static void gather_steps(const struct matcher *matcher, struct scale *scale, struct observations *observations)
{
	struct table *steps = &matcher->tallies[0].steps;
	for (unsigned worker = 1; worker < matcher->tally_count; worker++)
		for (size_t i = 0; i < matcher->tallies[worker].steps.count; i++) {
			const struct step *step = table_at(&matcher->tallies[worker].steps, i);
			add_sightings(&((struct step *)table_add(steps, &step->key, NULL))->seen, step->seen);
		}
	for (size_t i = 0; i < steps->count; i++) {
		const struct step *step = table_at(steps, i);
		link_addr from = {step->key.from}, to = {step->key.to}, next_from = {step->key.next_from};
		uint64_t count = weigh(scale, step->seen);
		VEC_PUSH(&observations->branches, (struct address_pair){from, to, count});
		if (next_from.value != ELSEWHERE)
			VEC_PUSH(&observations->ranges, (struct address_pair){to, next_from, count});
	}
}

static void gather_addresses(const struct matcher *matcher, struct scale *scale, struct observations *observations)
{
	struct table *addresses = &matcher->tallies[0].addresses;
	for (unsigned worker = 1; worker < matcher->tally_count; worker++)
		for (size_t i = 0; i < matcher->tallies[worker].addresses.count; i++) {
			const struct address_count *at = table_at(&matcher->tallies[worker].addresses, i);
			add_sightings(&((struct address_count *)table_add(addresses, &at->address, NULL))->seen,
			              at->seen);
		}
	for (size_t i = 0; i < addresses->count; i++) {
		const struct address_count *at = table_at(addresses, i);
		VEC_PUSH(&observations->addresses,
		         (struct address_pair){{at->address}, {at->address}, weigh(scale, at->seen)});
	}
}

static void gather_files(const struct table *files, struct table *all)
{
	for (size_t i = 0; i < files->count; i++) {
		const struct recorded_file *file = table_at(files, i);
		struct recorded_file *sum = table_add(all, file, NULL);
		sum->likeness = file->likeness;
		sum->samples += file->samples;
	}
}

void matcher_gather(const struct matcher *matcher, struct observations *observations)
{
	struct tally sum = sum_of_samples(matcher);
	observations->samples = sum.matched_stacks ? sum.stacks : sum.samples;
	observations->matched_samples = sum.matched_stacks ? sum.matched_stacks : sum.matched_addresses;
	for (unsigned i = 0; i < matcher->tally_count; i++)
		observations->stacked_branches += matcher->tallies[i].stacked_branches;
	struct scale scale = {sum.time ? (double)sum.timed_branches / (double)sum.time : 0};
	(sum.matched_stacks ? gather_steps : gather_addresses)(matcher, &scale, observations);
	/* A count's error is as large as the difference of its halves, and what is too much here is too little there.
	 */
	observations->chance_share = scale.total > 0 ? scale.total_difference / scale.total / 2 : 0;
	merge_equal_pairs(&observations->ranges);
	merge_equal_pairs(&observations->branches);
	merge_equal_pairs(&observations->addresses);
}

static void report_unused_recordings(const path_list *recordings, const enum yield *yields, enum yield used,
                                     struct notices *notices)
{
	for (size_t i = 0; i < recordings->count; i++)
		if (yields[i] != used && yields[i] != WAS_SKIPPED)
			notices_add(notices, NOTICE_WARNING, "%s adds nothing: it has no %s in the binary",
			            recordings->items[i], yields[i] == YIELDS_NOTHING ? "samples" : "branches");
}

static void free_matcher(struct matcher **matcher)
{
	matcher_free(*matcher);
}

struct error *observe_binary(struct image *binary, const path_list *recordings, const struct match_options *options,
                             const struct workers *workers, struct notices *notices, struct observations *observations)
{
	/* The recorded files serve only for their names and ids. */
	AUTO_IMAGE_SET struct image_set *images = image_set_new(&(struct image_search){0}, NULL);
	CLEANUP(free_matcher) struct matcher *matcher = matcher_new(binary, options, workers->count);
	AUTO_FREE enum yield *yields = memory_zeroed(recordings->count, sizeof(*yields));
	struct input_skips skips = {recordings->count, notices};
	for (size_t i = 0; i < recordings->count; i++)
		TRY(input_skip(&skips,
		               count_recording(matcher, recordings->items[i], images, workers, notices, &yields[i])));
	bool has_any = false;
	for (size_t i = 0; i < recordings->count; i++)
		has_any |= yields[i] != WAS_SKIPPED;
	if (!has_any)
		return no_labelled_input_error();

	AUTO_TABLE struct table files = RECORDED_FILES;
	for (unsigned i = 0; i < workers->count; i++)
		gather_files(&matcher->tallies[i].files, &files);
	matcher_gather(matcher, observations);
	if (!observations->matched_samples)
		return nothing_matched_error(binary, &files);
	report_doubtful_files(binary, &files, notices);
	report_unused_recordings(recordings, yields, observations->branches.count ? YIELDS_BRANCHES : YIELDS_ADDRESSES,
	                         notices);
	return NULL;
}

void observations_free(struct observations *observations)
{
	VEC_FREE(&observations->ranges);
	VEC_FREE(&observations->branches);
	VEC_FREE(&observations->addresses);
}
