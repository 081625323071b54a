#include "ingest/heap_hits.h"

#include "base/hash.h"
#include "ingest/site_index.h"
#include "preload_path.h"

#include <inttypes.h>

enum {
	/* Below the stack pointer lies the red zone; above it, at most the usual limit of a stack. */
	STACK_REACH_BELOW = 128,
	STACK_REACH_ABOVE = 8 << 20,
	/* With so many samples and 19 in 20 of them in one place, a guess is wrong a few times in a hundred at most. */
	FEWEST_HABIT_SAMPLES = 10,
	HABIT_EXCEPTIONS_IN = 20,
	/* One sample may be a misread instruction. */
	FEWEST_VOTES = 3,
};

/* What a sample itself says of its access. */
struct sighting {
	const struct live_site *site; /* Or NULL. */
	uint32_t row;
	uint64_t offset; /* In the object, where the row is a stack's. */
};

/* The accesses to one type or source of scalars, in one function or in all. */
struct habit {
	struct habit_key {
		const struct symbol *function;
		uint64_t data;
	} key;
	uint64_t samples, most;
	uint32_t row;
};

struct habit_count {
	struct {
		struct habit_key habit;
		uint64_t row;
	} key;
	uint64_t samples;
};

struct vote {
	struct vote_key {
		uint64_t identity, maker;
	} key;
	const struct type *type;
	uint64_t samples;
	bool is_past_first; /* It was seen as a later element. */
};

struct survey {
	struct ingest *ingest;
	struct ingest_heap *heap;
	uint32_t input;
	struct table habit_counts, votes;
	uint64_t *typed_samples; /* For each maker. */
};

static enum allocation_kind kind_without_address(const struct attribution *attribution)
{
	switch (attribution->kind) {
	case ATTRIBUTION_NO_ACCESS:
	case ATTRIBUTION_SYSTEM_CALL:
		return ALLOCATION_NO_ACCESS;
	case ATTRIBUTION_STACK_OPERATION:
	case ATTRIBUTION_STACK_CANARY:
	case ATTRIBUTION_SPILL:
		return ALLOCATION_STACK;
	case ATTRIBUTION_GOT:
	case ATTRIBUTION_CONSTANT_POOL:
		return ALLOCATION_GLOBAL;
	default:
		return attribution->evidence == EVIDENCE_STACK_VARIABLE ? ALLOCATION_STACK
		       : attribution->evidence == EVIDENCE_GLOBAL       ? ALLOCATION_GLOBAL
		                                                        : ALLOCATION_NO_ADDRESS;
	}
}

static enum allocation_kind kind_outside_heap(const struct live_site *site, const struct located_sample *located,
                                              runtime_addr address)
{
	struct registers registers;
	enum arch arch = located->recording->arch;
	struct heap_object object;
	if (sample_heap_object(located->sample, address, &object) && object.stack == HEAP_STACK_OF_FILES)
		return ALLOCATION_FILE;
	link_addr linked = {address.value - (located->sample->ip.value - site->address.value)};
	if (site->is_linked && image_region(site->image, linked) != REGION_NONE)
		return ALLOCATION_GLOBAL;
	if (sample_registers(&located->sample->user_registers, arch, &registers) &&
	    address.value + STACK_REACH_BELOW - registers.values[arch == ARCH_ARM64 ? ARM64_SP : X86_RSP] <
	            STACK_REACH_ABOVE)
		return ALLOCATION_STACK;
	return ALLOCATION_UNTRACKED;
}

static bool find_object(const struct heap_sites *sites, uint32_t input, const struct located_sample *located,
                        runtime_addr address, struct sighting *sighting)
{
	struct heap_object object;
	if (!sample_heap_object(located->sample, address, &object) ||
	    object.stack >= located->recording->heap.stacks.count)
		return false;
	sighting->row = sites->first_rows[input] + object.stack;
	sighting->offset = address.value - object.start.value;
	return true;
}

/* A walk down a tree keeps each node before it loads the child, which is mostly null. */
static bool find_address(const struct live_site *site, const struct located_sample *located, runtime_addr *address)
{
	if (site_data_address(site, located, address))
		return true;
	if (!site->access || !site->has_copy_of_base)
		return false;
	struct ir_access access = *site->access;
	struct live_site by_copy = *site;
	access.address.base = site->copy_of_base;
	by_copy.access = &access;
	return site_data_address(&by_copy, located, address);
}

static struct sighting sight(const struct ingest *ingest, const struct heap_sites *sites, uint32_t input,
                             const struct located_sample *located)
{
	struct spot spot = spot_of(ingest, located);
	uint32_t general = site_index_general(ingest->index, &spot);
	const struct live_site *site = general == NO_SITE ? NULL : &ingest->index->generals.items[general];
	struct sighting sighting = {site, ALLOCATION_UNTRACKED};
	enum heap_sample_state state = sample_heap_state(located->sample);
	runtime_addr address;
	if (state == HEAP_SAMPLE_MEASURING || (spot.image && strcmp(image_name(spot.image), PRELOAD_NAME) == 0))
		sighting.row = ALLOCATION_TRACKING;
	else if (state > HEAP_SAMPLE_JOINED)
		sighting.row = ALLOCATION_ALLOCATOR;
	else if (spot.state & SPOT_IS_KERNEL)
		sighting.row = ALLOCATION_KERNEL;
	else if (!site)
		sighting.row = ALLOCATION_UNTRACKED;
	else if (!find_address(site, located, &address))
		sighting.row = kind_without_address(site->attribution);
	else if (!find_object(sites, input, located, address, &sighting))
		sighting.row = kind_outside_heap(site, located, address);
	return sighting;
}

static struct maker *maker_of_row(const struct heap_sites *sites, uint32_t row)
{
	uint32_t maker = sites->rows.items[row].maker;
	return maker == NO_MAKER ? NULL : &sites->makers.items[maker];
}

/* Where an offset in the object lies in its record; false in a header, or in what follows the record. */
static bool offset_in_record(const struct object_type *object, uint64_t offset, uint64_t *inside)
{
	if (!object->type || !type_is_record(object->type) || offset < object->offset)
		return false;
	*inside = offset - object->offset;
	if (object->shape == OBJECT_ARRAY)
		*inside %= object->type->size;
	return *inside < object->type->size;
}

static void compare_types(struct maker *maker, const struct type *accessed, uint64_t start)
{
	const struct object_type *object = &maker->object;
	uint64_t inside;
	if (!offset_in_record(object, start, &inside))
		return;
	bool agrees =
		record_holds(object->type, inside, accessed) || (!inside && record_holds(accessed, 0, object->type));
	*(agrees ? &maker->agreeing_samples : &maker->disagreeing_samples) += 1;
}

static void note_typed_access(struct survey *survey, struct maker *maker, const struct sighting *sighting)
{
	const struct attribution *attribution = sighting->site->attribution;
	if (attribution->kind != ATTRIBUTION_FIELD || attribution->is_indexed || !attribution->type->size)
		return;
	uint64_t start = sighting->offset - attribution->offset,
		 number = (uint64_t)(maker - survey->heap->sites.makers.items);
	survey->typed_samples[number]++;
	if (attribution->offset > sighting->offset) {
		maker->disagreeing_samples += maker->object.rank > RANK_SCALAR;
		return;
	}
	compare_types(maker, attribution->type, start);
	if (start < maker->header_size || (start - maker->header_size) % attribution->type->size)
		return;
	struct vote *vote =
		table_add(&survey->votes, &(struct vote_key){type_identity(attribution->type), number}, NULL);
	vote->type = vote->type ?: attribution->type;
	vote->samples++;
	vote->is_past_first |= start > maker->header_size;
}

/* A source of scalars may be a local's name, which means something in its function alone. */
static size_t habits_of(const struct live_site *site, struct habit_key keys[2])
{
	const struct attribution *attribution = site->attribution;
	bool is_record = attribution->type && type_is_record(attribution->type);
	keys[0] = (struct habit_key){site->symbol,
	                             is_record ? type_identity(attribution->type) : hash_string(attribution->name)};
	keys[1] = (struct habit_key){NULL, keys[0].data};
	return !attribution->type ? 0 : is_record || !attribution->scope ? 2 : 1;
}

static void note_habits(struct survey *survey, const struct live_site *site, uint32_t row)
{
	struct habit_key keys[2];
	for (size_t index = habits_of(site, keys); index--;) {
		struct habit_count *count =
			table_add(&survey->habit_counts, &(struct habit_count){{keys[index], row}}, NULL);
		struct habit *habit = table_add(&survey->heap->habits, &keys[index], NULL);
		habit->samples++;
		if (++count->samples > habit->most) {
			habit->most = count->samples;
			habit->row = row;
		}
	}
}

static bool survey_sample(void *context, const struct located_sample *located)
{
	struct survey *survey = context;
	const struct heap_sites *sites = &survey->heap->sites;
	struct sighting sighting = sight(survey->ingest, sites, survey->input, located);
	struct maker *maker = maker_of_row(sites, sighting.row);
	if (maker)
		note_typed_access(survey, maker, &sighting);
	if (sighting.site && (maker || sighting.row <= ALLOCATION_UNTRACKED))
		note_habits(survey, sighting.site, maker ? maker->inferred : sighting.row);
	return true;
}

/* A type that fills the object settles it. One that does not must have most of the accesses, as none has in a pool. */
static void count_votes(struct survey *survey)
{
	for (size_t index = 0; index < survey->votes.count; index++) {
		const struct vote *vote = table_at(&survey->votes, index);
		struct maker *maker = &survey->heap->sites.makers.items[vote->key.maker];
		struct object_type fit = maker_fit(maker, vote->type, maker->header_size, TYPED_BY_ACCESSES);
		struct object_type *known = &maker->object;
		bool has_most = 3 * vote->samples >= 2 * survey->typed_samples[vote->key.maker];
		if (vote->samples < FEWEST_VOTES || known->rank > RANK_HEADED || !fit.rank ||
		    (fit.shape != OBJECT_SINGLE && !has_most))
			continue;
		if (vote->is_past_first && fit.shape == OBJECT_HEADED && !type_runs_on(vote->type))
			fit.shape = OBJECT_ARRAY;
		if (type_same(known->type, fit.type))
			known->shape = fit.shape;
		else if (fit.rank > known->rank)
			*known = fit;
	}
}

/* Its counts stay, so that the disagreement is shown. */
static void drop_contradicted_types(struct heap_sites *sites)
{
	VEC_EACH (maker, &sites->makers)
		if (maker->disagreeing_samples >= FEWEST_VOTES && maker->disagreeing_samples > maker->agreeing_samples)
			maker->object = (struct object_type){0};
}

static void mention_gaps(const struct recording *recording, struct notices *notices)
{
	if (recording->heap.is_present && !recording->heap.is_whole)
		notices_add(notices, NOTICE_WARNING,
		            "%s: the recorder did not finish, so the heap's sites have no counts and no types",
		            recording->path);
	if (recording->heap.dropped_calls)
		notices_add(notices, NOTICE_WARNING,
		            "%s: %" PRIu64 " calls of the allocator were dropped: the heap's counts are too low, and "
		            "older objects are untracked",
		            recording->path, recording->heap.dropped_calls);
	if (recording->heap.unseen_programs)
		notices_add(notices, NOTICE_WARNING,
		            "%s: the allocations of %" PRIu64
		            " of its programs could not be followed, and their data is untracked",
		            recording->path, recording->heap.unseen_programs);
}

struct ingest_heap *heap_survey(struct ingest *ingest)
{
	bool has_heap = false;
	VEC_EACH (input, &ingest->inputs) {
		if (!input->recording)
			continue;
		has_heap |= input->recording->heap.is_present;
		mention_gaps(input->recording, ingest->notices);
	}
	if (!has_heap)
		return NULL;
	struct ingest_heap *heap = memory_zeroed(1, sizeof(*heap));
	heap->habits = TABLE_OF(struct habit, key);
	heap_sites_find(&heap->sites, ingest);
	AUTO_FREE uint64_t *typed_samples = memory_zeroed(heap->sites.makers.count + 1, sizeof(*typed_samples));
	struct survey survey = {ingest,       heap, 0, TABLE_OF(struct habit_count, key), TABLE_OF(struct vote, key),
	                        typed_samples};
	for (; survey.input < ingest->inputs.count; survey.input++)
		if (ingest->described->inputs.items[survey.input].has_heap)
			machine_walk_in_order(ingest->inputs.items[survey.input].machine, survey_sample, &survey);
	count_votes(&survey);
	drop_contradicted_types(&heap->sites);
	table_free(&survey.habit_counts);
	table_free(&survey.votes);
	return heap;
}

void ingest_heap_free(struct ingest_heap *heap)
{
	if (!heap)
		return;
	heap_sites_free(&heap->sites);
	table_free(&heap->habits);
	VEC_FREE(&heap->open_tallies);
	free(heap);
}

/* `p = p->next` has overwritten its address with that of the next object, which it reads in its turn. So over a walk
 * the objects that it arrives at stand for those that it leaves. */
static bool find_next_in_chain(const struct heap_sites *sites, uint32_t input, const struct located_sample *located,
                               struct sighting *sighting)
{
	const struct live_site *site = sighting->site;
	const struct attribution *attribution = site->attribution;
	const struct type *field =
		attribution->step_count ? attribution->steps[attribution->step_count - 1].type : NULL;
	struct registers registers;
	if (!site->access || !field || field->kind != TYPE_POINTER || attribution->writes)
		return false;
	uint8_t base = site->access->address.base;
	const struct type *pointee = type_resolve(field->target);
	bool leads_to_its_kind = type_same(pointee, attribution->type);
	for (uint32_t step = 0; step < attribution->step_count; step++)
		leads_to_its_kind |= type_same(pointee, attribution->steps[step].type);
	return leads_to_its_kind && base < GENERAL_REGISTER_LIMIT && !(site->intact_registers >> base & 1) &&
	       sample_registers(sample_registers_at_ip(located->sample), located->recording->arch, &registers) &&
	       find_object(sites, input, located, (runtime_addr){registers.values[base]}, sighting);
}

static uint32_t infer_row(const struct ingest_heap *heap, uint32_t input, const struct located_sample *located,
                          struct sighting *sighting)
{
	if (find_next_in_chain(&heap->sites, input, located, sighting))
		return maker_of_row(&heap->sites, sighting->row)->inferred;
	struct habit_key keys[2];
	for (size_t index = 0, count = habits_of(sighting->site, keys); index < count; index++) {
		const struct habit *habit = table_find(&heap->habits, &keys[index]);
		if (habit && habit->samples >= FEWEST_HABIT_SAMPLES)
			return (habit->samples - habit->most) * HABIT_EXCEPTIONS_IN <= habit->samples
			               ? habit->row
			               : ALLOCATION_NO_ADDRESS;
	}
	return ALLOCATION_NO_ADDRESS;
}

struct heap_hit heap_hit_of(const struct ingest *ingest, uint32_t input, const struct located_sample *located)
{
	const struct ingest_heap *heap = ingest->heap;
	if (!heap || !located->recording->heap.is_present)
		return (struct heap_hit){NO_ID, NO_ID};
	struct sighting sighting = sight(ingest, &heap->sites, input, located);
	if (sighting.row == ALLOCATION_NO_ADDRESS && sample_heap_state(located->sample) == HEAP_SAMPLE_JOINED)
		return (struct heap_hit){infer_row(heap, input, located, &sighting), NO_ID};
	if (sighting.row == ALLOCATION_TRACKING)
		return (struct heap_hit){sighting.row, 0};
	const struct maker *maker = maker_of_row(&heap->sites, sighting.row);
	uint64_t inside;
	/* Where the code contradicts the site more than once in ten times, its objects are of several types. */
	bool gives_field = maker && sighting.site->attribution->kind == ATTRIBUTION_UNKNOWN &&
	                   10 * maker->disagreeing_samples <= maker->agreeing_samples &&
	                   offset_in_record(&maker->object, sighting.offset, &inside) && inside < NO_ID;
	return (struct heap_hit){sighting.row, gives_field ? (uint32_t)inside : NO_ID};
}

/* The preloaded library's data is not the program's, so it must not show among the hot types. */
static struct attribution disown(struct live_site *site)
{
	site->access = NULL;
	site->owner = site->explanation = NULL;
	return (struct attribution){.kind = ATTRIBUTION_NO_ACCESS,
	                            .name = allocation_label(&(struct allocation){ALLOCATION_TRACKING}, NULL)};
}

void heap_answer_open_tallies(struct ingest *ingest)
{
	struct answered {
		struct {
			const struct type *type;
			uint32_t site, offset;
		} key;
		uint32_t site;
	};
	AUTO_TABLE struct table answers = TABLE_OF(struct answered, key);
	VEC_EACH (open, &ingest->heap->open_tallies) {
		struct tally *tally = &ingest->tallies.items[open->tally];
		struct live_site site = ingest->sites.items[tally->site];
		const struct maker *maker = maker_of_row(&ingest->heap->sites, open->hit.allocation);
		const struct type *type = maker ? maker->object.type : NULL;
		if (type && site.attribution->kind != ATTRIBUTION_UNKNOWN)
			continue;
		bool is_new;
		struct answered *answered =
			table_add(&answers, &(struct answered){{type, tally->site, open->hit.offset}}, &is_new);
		if (is_new) {
			struct attribution found =
				type ? typeflow_in_object(ingest->typeflow, site.attribution, type, open->hit.offset)
				     : disown(&site);
			site.attribution = site.folded = arena_copy(&ingest->arena, &found, 1, sizeof(found));
			if (site.explanation && found.evidence == EVIDENCE_HEAP_OBJECT)
				site.explanation =
					arena_format(&ingest->arena,
				                     "the sampled address lies in a heap object, whose site makes %s\n",
				                     type_name(type));
			answered->site = (uint32_t)ingest->sites.count;
			VEC_PUSH(&ingest->sites, site);
		}
		tally->site = answered->site;
	}
}
