#include "ingest/kept_answers.h"

#include "base/compare_text.h"
#include "base/hash.h"
#include "base/lock.h"
#include "base/once.h"
#include "ingest/freeze/freezer.h"
#include "ingest/kept.h"
#include "typeflow/shared.h"

static const char kind[] = "answers";

struct added_answer {
	struct instruction_key key;
	struct instruction_answer answer;
};

struct kept_image {
	struct image *image;
	struct once read_once;
	cache_key key;           /* Empty where its answers are not kept. */
	struct profile *earlier; /* Finished, or NULL. */
	VEC(struct added_answer) added;
};

struct kept_answers {
	struct ingest *ingest;
	const struct load_options *options;
	cache_key key_start, sampled;
	size_t notice_count;
	pthread_mutex_t lock; /* Guards each image's `added`. */
	VEC(struct kept_image *) images;
};

struct kept_answers *kept_answers_new(struct ingest *ingest, const struct load_options *options)
{
	/* The heap's analysis follows the pointers in an answer's type, which a kept type only declares. */
	VEC_EACH (input, &ingest->described->inputs)
		if (input->has_heap)
			return NULL;
	cache_key key = ingest->wants.types && !ingest->wants.explanations ? kept_key_start(options->ingest.search)
	                                                                   : (cache_key){0};
	if (!key.count)
		return NULL;
	struct kept_answers *kept = memory_zeroed(1, sizeof(*kept));
	*kept = (struct kept_answers){ingest, options, key, .lock = PTHREAD_MUTEX_INITIALIZER};
	return kept;
}

void kept_answers_free(struct kept_answers *kept)
{
	if (!kept)
		return;
	VEC_EACH (each, &kept->images) {
		VEC_FREE(&(*each)->key);
		VEC_FREE(&(*each)->added);
		profile_free((*each)->earlier);
		free(*each);
	}
	VEC_FREE(&kept->images);
	VEC_FREE(&kept->key_start);
	VEC_FREE(&kept->sampled);
	free(kept);
}

static int by_image(const void *left, const void *right)
{
	return COMPARE((uintptr_t)(*(struct kept_image *const *)left)->image,
	               (uintptr_t)(*(struct kept_image *const *)right)->image);
}

void kept_answers_note_sampled(struct kept_answers *kept, struct image *image)
{
	if (!kept)
		return;
	image_describe(image, &kept->sampled);
	VEC_PUSH(&kept->images, memory_zeroed(1, sizeof(struct kept_image)));
	(*VEC_LAST(&kept->images))->image = image;
	VEC_SORT(&kept->images, by_image);
	kept->notice_count = notices_count(kept->ingest->notices);
}

/* An answer that came with a warning must not come back without it. */
void kept_answers_note_end(struct kept_answers *kept)
{
	if (kept && notices_count(kept->ingest->notices) != kept->notice_count)
		VEC_EACH (each, &kept->images)
			(*each)->added.count = 0;
}

static void read_earlier(const struct kept_answers *kept, struct kept_image *known)
{
	if (image_kind(known->image) != IMAGE_FILE || !image_debug_file(known->image))
		return;
	cache_key_add(&known->key, kept->key_start.items, kept->key_start.count);
	cache_key_add_text(&known->key, image_binary(known->image)->path);
	cache_key_add_text(&known->key, image_debug_file(known->image)->path);
	image_describe_with_libraries(known->image, &known->key);
	known->earlier = kept_read(&kept->options->ingest.search->cache, kind, &known->key);
}

static struct kept_image *kept_image_of(struct kept_answers *kept, struct image *image)
{
	const struct kept_image *wanted = &(struct kept_image){image};
	struct kept_image *known = *(struct kept_image **)bsearch(
		(const void *)&wanted, (const void *)kept->images.items, kept->images.count, sizeof(void *), by_image);
	if (once_begin(&known->read_once)) {
		read_earlier(kept, known);
		once_end(&known->read_once);
	}
	return known;
}

static uint64_t sampled_images(const struct kept_answers *kept)
{
	return hash_bytes(kept->sampled.items, kept->sampled.count) | 1;
}

static bool serves(const struct kept_answers *kept, const struct kept_answer *row)
{
	const struct profile_wants *wants = &kept->ingest->wants;
	return (row->has_layout || !wants->layouts) && (row->has_owner || !wants->owners) &&
	       (!row->sampled_images || row->sampled_images == sampled_images(kept));
}

static struct instruction_answer answer_from(const struct kept_answers *kept, const struct profile *earlier,
                                             const struct kept_answer *row, struct arena *arena)
{
	struct attribution *attribution =
		arena_copy(arena, profile_answer(earlier, row->answer), 1, sizeof(*attribution));
	attribution->variable = row->variable;
	attribution->pointer = row->pointer;
	attribution->object = row->object;
	attribution->is_spilled = row->is_spilled;
	attribution->exact = row->exact;
	if (!kept->ingest->wants.owners)
		return (struct instruction_answer){attribution};
	return (struct instruction_answer){attribution, typeflow_keep_text(kept->ingest->typeflow, row->owner),
	                                   row->has_own_place};
}

bool kept_answers_find(struct kept_answers *kept, struct instruction_key key, struct arena *arena,
                       struct instruction_answer *found)
{
	const struct profile *earlier = kept ? kept_image_of(kept, key.image)->earlier : NULL;
	const struct kept_answer *last =
		earlier ? VEC_FLOOR(&earlier->kept_answers, address.value, key.address.value) : NULL;
	for (size_t i = last ? (size_t)(last - earlier->kept_answers.items) + 1 : 0; i--;) {
		const struct kept_answer *row = &earlier->kept_answers.items[i];
		if (row->address.value != key.address.value)
			break;
		if (row->function.value == key.function.value && row->has_callers == key.has_callers &&
		    serves(kept, row)) {
			*found = answer_from(kept, earlier, row, arena);
			return true;
		}
	}
	return false;
}

/* A sample's exact offset chooses again among overlapping pointers, by the definitions that they lead to. */
static bool needs_pointees(const struct attribution *attribution)
{
	bool overlaps = attribution->type && attribution->type->kind == TYPE_UNION;
	for (uint32_t i = 0; i < attribution->step_count; i++)
		overlaps |= attribution->steps[i].type->kind == TYPE_UNION ||
		            (attribution->steps[i].member && attribution->steps[i].member->is_variant);
	return attribution->exact.kind != EXACT_NONE && overlaps;
}

void kept_answers_add(struct kept_answers *kept, struct instruction_key key, struct instruction_answer answer)
{
	struct kept_image *known = kept ? kept_image_of(kept, key.image) : NULL;
	if (!known || !known->key.count || needs_pointees(answer.attribution))
		return;
	HOLD_LOCK(&kept->lock);
	VEC_PUSH(&known->added, (struct added_answer){key, answer});
}

static void freeze_added(const struct kept_answers *kept, const struct kept_image *known, struct profile *profile)
{
	struct freezer freezer = {kept->ingest, profile, TABLE_OF(struct frozen, key)};
	const struct profile_wants *wants = &kept->ingest->wants;
	VEC_EACH (added, &known->added) {
		const struct attribution *attribution = added->answer.attribution;
		freezer.needs_layouts = attribution->exact.kind != EXACT_NONE;
		struct kept_answer row = {added->key.address,
		                          added->key.function,
		                          added->answer.is_traced ? sampled_images(kept) : 0,
		                          freeze_attribution(&freezer, attribution),
		                          attribution->variable,
		                          added->answer.owner,
		                          attribution->pointer,
		                          attribution->object,
		                          attribution->exact,
		                          attribution->is_spilled,
		                          added->answer.has_own_place,
		                          wants->layouts || freezer.needs_layouts || !attribution->type,
		                          wants->owners,
		                          added->key.has_callers};
		profile_add(profile, TABLE_KEPT_ANSWERS, &row);
	}
	table_free(&freezer.known);
}

/* The answers hold for any recording: a file, or a folder of them, or a folder of `perf record --threads`. */
static bool is_no_recording(const void *options, const char *path)
{
	const struct load_options *load = options;
	for (size_t i = 0; i < load->input_count; i++) {
		size_t length = strlen(load->inputs[i]);
		if (strncmp(path, load->inputs[i], length) == 0 &&
		    (!path[length] || starts_with(path + length, "/data")))
			return false;
	}
	return true;
}

void kept_answers_write(struct kept_answers *kept)
{
	if (!kept)
		return;
	struct notices *notices = kept->ingest->notices;
	size_t notice_count = notices_count(notices);
	VEC_EACH (each, &kept->images) {
		struct kept_image *known = *each;
		if (!known->added.count)
			continue;
		/* Finishing frees the types that the sites were given, and the sites have been frozen. */
		known->earlier = known->earlier ? known->earlier : profile_new();
		freeze_added(kept, known, known->earlier);
		struct error *damage = profile_finish(known->earlier);
		if (!damage && notices_count(notices) == notice_count)
			kept_write(&kept->options->ingest.search->cache, kind, &known->key, known->earlier,
			           is_no_recording, kept->options);
		error_free(damage);
	}
	/* They are of types that were read for the cache alone. */
	notices_drain(notices, notices_take, NULL);
}
