#include "fdo/builds.h"

#include "base/lock.h"
#include "base/table.h"

#include <strings.h>

struct build {
	struct build_id id;
	struct image *binary;
	struct matcher *matcher;
};

struct known_image {
	struct image *image;
	struct matcher *matcher; /* NULL where it gets no profile. */
};

struct build_worker {
	struct table images;
	struct known_image last;
	VEC(struct matcher *) involved; /* In the current sample. */
	char apart[64];                 /* Keeps the next worker's off this one's cache lines. */
};

struct survey {
	const char *only;
	struct notices *notices;
	const struct match_options *options;
	unsigned worker_count;
	struct build_worker *workers;
	pthread_mutex_t lock;
	struct table builds;
};

static bool is_wanted(const struct survey *survey, struct image *image)
{
	return !survey->only || strcmp(basename(survey->only), image_name(image)) == 0 ||
	       strcasecmp(survey->only, build_id_text(image_recorded_build_id(image)).hex) == 0;
}

static struct matcher *matcher_of_build(struct survey *survey, struct image *image)
{
	enum image_kind kind = image_kind(image);
	if ((kind != IMAGE_FILE && !image_is_kernel(image)) || !is_wanted(survey, image) || !image_binary(image))
		return NULL;
	if (!image_build_id(image)->size) {
		notices_add(survey->notices, NOTICE_WARNING,
		            "%s has no build id: name it with --binary, and a file with --out", image_path(image));
		return NULL;
	}
	HOLD_LOCK(&survey->lock);
	struct build *build = table_add(&survey->builds, image_build_id(image), NULL);
	if (!build->matcher) {
		build->binary = image;
		build->matcher = matcher_new(image, survey->options, survey->worker_count);
	}
	return build->matcher;
}

static void involve(struct survey *survey, struct build_worker *worker, const struct mapping *mapping)
{
	if (!mapping || mapping->image == worker->last.image)
		return;
	bool is_new;
	struct known_image *known = table_add(&worker->images, (const void *)&mapping->image, &is_new);
	if (is_new)
		known->matcher = matcher_of_build(survey, mapping->image);
	worker->last = *known;
	VEC_EACH (matcher, &worker->involved)
		if (*matcher == known->matcher)
			return;
	if (known->matcher)
		VEC_PUSH(&worker->involved, known->matcher);
}

static bool count_sample(void *context, const struct located_sample *located)
{
	struct survey *survey = context;
	struct build_worker *worker = &survey->workers[located->worker];
	struct branches branches = located->sample->branches;
	worker->involved.count = 0;
	worker->last.image = NULL;
	involve(survey, worker, located->mapping);
	for (size_t i = 0; i < branches.count; i++)
		involve(survey, worker, located_find(located, branch_at(branches, i).to));
	VEC_EACH (matcher, &worker->involved)
		matcher_count(*matcher, located);
	return true;
}

static int by_id(const void *left, const void *right)
{
	return memcmp(image_build_id(((const struct observed_build *)left)->binary)->bytes,
	              image_build_id(((const struct observed_build *)right)->binary)->bytes, BUILD_ID_LIMIT);
}

struct error *observe_builds(struct image_set *images, const path_list *recordings, const char *only,
                             const struct match_options *options, const struct workers *workers,
                             struct notices *notices, build_list *builds)
{
	AUTO_FREE struct build_worker *team = memory_zeroed(workers->count, sizeof(*team));
	struct survey survey = {
		only, notices, options, workers->count, team, PTHREAD_MUTEX_INITIALIZER, TABLE_OF(struct build, id)};
	struct input_skips skips = {recordings->count, notices};
	struct error *error = NULL;
	bool has_any = false;
	for (unsigned i = 0; i < workers->count; i++)
		team[i].images = TABLE_OF(struct known_image, image);
	for (size_t i = 0; !error && i < recordings->count; i++)
		error = input_skip(&skips, walk_branches(recordings->items[i], options->labels, &has_any, images,
		                                         workers, notices, count_sample, &survey));
	for (size_t i = 0; i < survey.builds.count; i++) {
		const struct build *build = table_at(&survey.builds, i);
		VEC_PUSH(builds, (struct observed_build){build->binary});
		matcher_gather(build->matcher, &VEC_LAST(builds)->observations);
		matcher_free(build->matcher);
	}
	VEC_SORT(builds, by_id);
	table_free(&survey.builds);
	for (unsigned i = 0; i < workers->count; i++) {
		table_free(&team[i].images);
		VEC_FREE(&team[i].involved);
	}
	return error || has_any ? error : no_labelled_input_error();
}

void build_list_free(build_list *builds)
{
	VEC_EACH (build, builds)
		observations_free(&build->observations);
	VEC_FREE(builds);
}
