#include "ingest/sampled_calls.h"

#include "base/hash.h"
#include "image/own_code.h"
#include "ingest/site_index.h"
#include "unwind/unwind.h"

#include <inttypes.h>

enum {
	CALL_LIMIT = 8,         /* A library's container is rarely more frames deep, even without inlining. */
	BATCHES_PER_WORKER = 4, /* Few, since neighbours share the callers that a worker has analysed. */
};

struct chain {
	uint64_t key;
	struct pending_calls calls;
};

struct call_worker {
	struct tracer *tracer;
	struct unwinder *unwinder;
	struct table chains;
	struct arena arena;
	char apart[64]; /* Keeps the next worker's off this one's cache lines. */
};

struct sampled_calls {
	VEC(struct image *) images;
	unsigned worker_count;
	struct call_worker workers[];
};

struct sampled_calls *sampled_calls_new(struct typeflow *typeflow, unsigned worker_count)
{
	struct sampled_calls *calls = memory_zeroed(1, sizeof(*calls) + worker_count * sizeof(*calls->workers));
	calls->worker_count = worker_count;
	for (unsigned i = 0; i < worker_count; i++) {
		calls->workers[i].tracer = tracer_new(typeflow);
		calls->workers[i].chains = TABLE_OF(struct chain, key);
	}
	return calls;
}

void sampled_calls_add_image(struct sampled_calls *calls, struct image *image)
{
	VEC_EACH (known, &calls->images)
		if (*known == image)
			return;
	VEC_PUSH(&calls->images, image);
	for (unsigned i = 0; i < calls->worker_count; i++)
		tracer_use_images(calls->workers[i].tracer,
		                  (struct image_list){calls->images.items, calls->images.count});
}

void sampled_calls_free(struct sampled_calls *calls)
{
	if (!calls)
		return;
	VEC_FREE(&calls->images);
	for (unsigned i = 0; i < calls->worker_count; i++) {
		tracer_free(calls->workers[i].tracer);
		unwinder_free(calls->workers[i].unwinder);
		table_free(&calls->workers[i].chains);
		arena_free(&calls->workers[i].arena);
	}
	free(calls);
}

struct tracer *sampled_calls_tracer(struct sampled_calls *calls, unsigned worker)
{
	return calls->workers[worker].tracer;
}

uint64_t sampled_calls_note(struct sampled_calls *calls, const struct located_sample *located)
{
	struct call_worker *worker = &calls->workers[located->worker];
	struct pending_call nearest[CALL_LIMIT];
	if (!event_has_callers(located->sample->event))
		return 0;
	if (!worker->unwinder)
		worker->unwinder = unwinder_new();
	size_t count = unwind_nearest_calls(worker->unwinder, located, nearest, CALL_LIMIT);
	uint64_t key = 0;
	for (size_t i = 0; i < count; i++)
		key = hash_mix(hash_mix(key, (uintptr_t)nearest[i].image),
		               nearest[i].address.value << 1 | nearest[i].skips_frame);
	struct chain *chain = key ? table_add(&worker->chains, &key, NULL) : NULL;
	if (chain && !chain->calls.count)
		chain->calls =
			(struct pending_calls){arena_copy(&worker->arena, nearest, count, sizeof(*nearest)), count};
	return key;
}

bool own_place_at(struct image *image, link_addr address, struct own_place *place)
{
	struct source_frame frame;
	if (!own_source_frame(image, address, &frame))
		return false;
	*place = (struct own_place){image, address};
	return true;
}

struct question {
	struct live_site *site;
	struct pending_calls calls;
	bool is_exact;
};

struct following {
	struct sampled_calls *calls;
	VEC(struct question) questions;
	size_t batch_count;
};

static const char *explanation_with(struct arena *arena, const struct question *question,
                                    const struct attribution *data)
{
	const struct pending_call *call = question->calls.items;
	const struct symbol *caller = image_function_symbol(call->image, call->address);
	AUTO_FREE char *field = data->field ? string_format(" +%#" PRIx64 " (%s)", data->offset, data->field) : NULL;
	return arena_format(arena, "%sthe sample was taken in a call from %s; by what was passed there, it is %s%s\n",
	                    question->site->explanation,
	                    caller ? image_symbol_label(call->image, caller) : image_name(call->image), data->name,
	                    field ? field : "");
}

static void answer(struct call_worker *worker, const struct question *question)
{
	struct live_site *site = question->site;
	const struct open_questions *open = site->open;
	if (open->data && !question->is_exact) {
		struct attribution data =
			tracer_conclude_data(worker->tracer, open->data, question->calls, site->attribution);
		if (data.name != site->attribution->name || data.field != site->attribution->field) {
			site->folded = site->attribution = arena_copy(&worker->arena, &data, 1, sizeof(data));
			site->explanation =
				site->explanation ? explanation_with(&worker->arena, question, &data) : NULL;
		}
	}
	if (open->owner)
		site->owner = tracer_conclude_owner(worker->tracer, open->owner, question->calls);
	for (size_t i = 0; open->lacks_own_place && !site->own_place.image && i < question->calls.count; i++)
		own_place_at(question->calls.items[i].image, question->calls.items[i].address, &site->own_place);
}

static void answer_batch(void *context, size_t batch, unsigned worker)
{
	const struct following *following = context;
	size_t count = following->questions.count;
	for (size_t i = batch * count / following->batch_count; i < (batch + 1) * count / following->batch_count; i++)
		answer(&following->calls->workers[worker], &following->questions.items[i]);
}

static int by_calls(const void *left, const void *right)
{
	const struct pending_call *a = ((const struct question *)left)->calls.items,
				  *b = ((const struct question *)right)->calls.items;
	return COMPARE((uintptr_t)a->image, (uintptr_t)b->image) ?: COMPARE(a->address.value, b->address.value);
}

void sampled_calls_follow(struct sampled_calls *calls, const struct site_in_calls *sites, size_t count,
                          const struct workers *workers)
{
	struct following following = {calls, .batch_count = (size_t)workers->count * BATCHES_PER_WORKER};
	for (size_t i = 0; i < count; i++) {
		const struct chain *chain = NULL;
		for (unsigned worker = 0; !chain; worker++)
			chain = table_find(&calls->workers[worker].chains, &sites[i].key);
		VEC_PUSH(&following.questions, (struct question){sites[i].site, chain->calls, sites[i].is_exact});
	}
	VEC_SORT(&following.questions, by_calls);
	if (count)
		workers_run(workers, "Following pointers", following.batch_count, answer_batch, &following);
	VEC_FREE(&following.questions);
	for (unsigned i = 0; i < calls->worker_count; i++) {
		tracer_forget_functions(calls->workers[i].tracer);
		/* What it remembers is of these recordings' address spaces. */
		unwinder_free(calls->workers[i].unwinder);
		calls->workers[i].unwinder = NULL;
	}
}
