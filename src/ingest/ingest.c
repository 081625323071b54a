#include "ingest/ingest.h"

#include "ingest/counting.h"
#include "ingest/heap_hits.h"
#include "ingest/site_index.h"
#include "typeflow/typeflow.h"

struct ingest *ingest_new(const struct ingest_options *options)
{
	struct ingest *ingest = memory_zeroed(1, sizeof(*ingest));
	*ingest = (struct ingest){
		.wants = wants_implied(options->wants),
		.filter = options->filter,
		.keep_skid = options->keep_skid,
		.workers = options->workers,
		.locations = TABLE_OF(struct live_location, key),
		.index = site_index_new(options->workers->count),
		.notices = notices_new(),
		.user_notices = options->notices,
		.event_keys = {sizeof(struct event_key), sizeof(struct event_key)},
		.mapped_images = TABLE_OF(struct mapped_image, image),
		.described = profile_new(),
	};
	struct image_search search = *options->search;
	search.wants_types = ingest->wants.types;
	ingest->images = image_set_new(&search, ingest->notices);
	ingest->typeflow = ingest->wants.types ? typeflow_new() : NULL;
	return ingest;
}

void ingest_drop_detail(struct ingest *ingest)
{
	ingest->wants.threads = ingest->wants.cpus = ingest->wants.times = false;
	ingest->drops_hosts = true;
}

void ingest_take_knowledge(struct ingest *ingest, struct ingest *earlier)
{
	SWAP(ingest->images, earlier->images);
	SWAP(ingest->typeflow, earlier->typeflow);
	SWAP(ingest->index, earlier->index);
	SWAP(ingest->sites, earlier->sites);
	SWAP(ingest->notices, earlier->notices);
	ingest_free(earlier);
}

struct error *ingest_count(struct ingest *ingest)
{
	TRY(image_set_check_named_files(ingest->images));
	ingest->wants.stacks = ingest->wants.stacks && ingest->has_stacks;
	count_samples(ingest);
	return NULL;
}

void ingest_free(struct ingest *ingest)
{
	if (!ingest)
		return;
	ingest_heap_free(ingest->heap);
	site_index_free(ingest->index);
	if (ingest->typeflow)
		typeflow_free(ingest->typeflow);
	VEC_EACH (input, &ingest->inputs) {
		input->is_resident = false;
		ingest_input_leave(input);
		free(input->events);
	}
	image_set_free(ingest->images);
	notices_drain(ingest->notices, notices_take, ingest->user_notices);
	notices_free(ingest->notices);
	VEC_FREE(&ingest->inputs);
	VEC_FREE(&ingest->events);
	VEC_FREE(&ingest->threads);
	VEC_FREE(&ingest->sites);
	VEC_FREE(&ingest->tallies);
	VEC_FREE(&ingest->stacks);
	VEC_FREE(&ingest->log);
	table_free(&ingest->locations);
	table_free(&ingest->event_keys);
	table_free(&ingest->mapped_images);
	profile_free(ingest->described);
	interner_free(&ingest->event_names);
	arena_free(&ingest->arena);
	free(ingest);
}
